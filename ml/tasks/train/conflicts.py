"""The settings of a training recipe that cannot go together, each with the reason."""

from typing import TYPE_CHECKING

from tolmach.ml.core.errors import InputError
from tolmach.ml.data.batches.settings import MultilingualSettings
from tolmach.ml.data.tokenizers.settings import CharacterLevel, SubwordLevel, SymbolLevel
from tolmach.ml.families.table import text_family_names
from tolmach.ml.metrics.table import MetricName, get_metric
from tolmach.ml.training.objectives.settings import CrossEntropy, FenchelYoung

if TYPE_CHECKING:  # it imports this module
    from tolmach.ml.tasks.train.recipe import TrainingRecipe

RAW_MODEL_HAS_NO_HINTS = (
    "A model of characters or symbols, or one with decoding.raw, reads raw text, which comes without hints. "
    "Give 'hints: []'."
)


def check_conflicts(recipe: "TrainingRecipe") -> None:
    """Raise `InputError` for the first settings of the recipe that cannot go together.

    A rule sees only the settings that are known. So this is called again once a recipe has what it inherits from its
    base and its corpora, and once more when its automatic choices are made.
    """
    _check_family(recipe)
    if not recipe.family.autoregressive:
        _check_parallel_model(recipe)
    _check_likelihood(recipe)
    _check_online_distillation(recipe)
    _check_risk(recipe)
    _check_shortlist(recipe)
    if recipe.multilingual:
        _check_multilingual_model(recipe, recipe.multilingual)
    else:
        _check_model_of_one_direction(recipe)
    _check_source_fields(recipe)
    if not recipe.family.translates:
        _check_language_model(recipe)
    if recipe.hints:
        _check_hints(recipe)


def _check_family(recipe: "TrainingRecipe") -> None:
    """Refuse settings for which the model's family lacks the capability."""
    family, training = recipe.family, recipe.training
    if recipe.objective.variational and not family.variational:
        variational_families = text_family_names(lambda candidate: candidate.variational)
        raise InputError(f"objective.variational is for the family {variational_families}. Leave it out.")
    if training.activation_checkpointing and not family.has_activation_checkpointing:
        raise InputError(
            f"training.activation_checkpointing computes a Transformer's layers twice, and a {family.name} model has "
            "none. Leave it out."
        )
    if training.precision == "fp16" and recipe.resources.device == "cpu" and not family.trains_in_float16_on_cpu:
        raise InputError(f"A CPU cannot train a {family.name} model in fp16. Leave training.precision out.")


def _check_parallel_model(recipe: "TrainingRecipe") -> None:
    """Refuse settings that need a model which writes one token after another, and a first stage that never ends."""
    objective, training = recipe.objective, recipe.training
    unsupported = {
        "objective.likelihood": objective.likelihood not in (None, CrossEntropy()),
        "objective.smoothing": objective.smoothing != FenchelYoung(),
        "objective.distillation": objective.distillation,
        "objective.online_distillation": objective.online_distillation,
        "objective.risk": objective.risk,
        "multilingual": recipe.multilingual,
        "data.fields": recipe.data.fields,
        "hints": recipe.hints,
        "harden": recipe.is_hardening,
        "validation.diagnostics": recipe.validation.diagnostics,
        "the normalization sentence_means": training.normalization == "sentence_means",
    }
    for name, is_set in unsupported.items():
        if is_set:
            raise InputError(f"The family {recipe.family.name} does not have this. Leave it out: {name}.")
    autoencoder_updates = objective.variational.autoencoder_updates if objective.variational else None
    if autoencoder_updates and training.max_updates and autoencoder_updates >= training.max_updates:
        raise InputError(
            "objective.variational.autoencoder_updates leaves no update for the prior. Lower it, or raise "
            "training.max_updates."
        )


def _check_likelihood(recipe: "TrainingRecipe") -> None:
    """Refuse smoothing and metrics that the likelihood does not define, and an objective that may be empty."""
    objective = recipe.objective
    is_sparse = objective.alpha > 1
    if is_sparse and objective.smoothing.kind == "szegedy":
        raise InputError(
            "Szegedy's smoothing is defined for softmax alone. With a sparse likelihood, use fenchel_young."
        )
    if recipe.training.label_smoothing == 0 and objective.smoothing != FenchelYoung():
        raise InputError(
            "objective.smoothing has nothing to spread. Give training.label_smoothing above 0, or leave it out."
        )
    for name in _named_metrics(recipe):
        metric = get_metric(name)
        if is_sparse and metric.needs_softmax:
            raise InputError(
                f"A sparse model may give a reference no probability, so it has no {name}. Use the metric loss."
            )
        if metric.modality != "text":
            raise InputError(f"The metric {name} is for {metric.modality}s. Use loss.")
    always_distils = objective.distillation and objective.distillation.weight > 0
    always_has_risk = objective.risk and objective.risk.schedule == "mtl"
    if objective.likelihood and objective.likelihood.weight == 0 and not (always_distils or always_has_risk):
        raise InputError("With a likelihood of weight 0, some updates have nothing to minimise. Give it a weight.")


def _named_metrics(recipe: "TrainingRecipe") -> list[MetricName]:
    """Return the metrics that steer the run, and those that its validations measure beside them."""
    return [*recipe.training.watched_metrics(), *(recipe.validation.metrics or [])]


def _check_online_distillation(recipe: "TrainingRecipe") -> None:
    """Refuse online distillation in a run that would never have a teacher."""
    distillation, training = recipe.objective.online_distillation, recipe.training
    if distillation is None:
        return
    if distillation.teacher_weights == "moving_average" and not training.moving_average:
        raise InputError(
            "A teacher of the moving average needs training.moving_average. Give that, or leave teacher_weights out."
        )
    if training.num_validations and training.num_validations < 3:
        raise InputError(
            "Online distillation can start only after a second validation, so it needs at least 3. Raise "
            "training.num_validations."
        )
    if training.max_epochs and distillation.warmup_epochs >= training.max_epochs:
        raise InputError(
            "objective.online_distillation.warmup_epochs leaves no epoch to distil in. Lower it, or raise "
            "training.max_epochs."
        )


def _check_risk(recipe: "TrainingRecipe") -> None:
    """Refuse minimum risk training whose cost would be noise, or whose warm-up takes the whole budget."""
    risk, training = recipe.objective.risk, recipe.training
    if risk is None:
        return
    if training.bpe_dropout and get_metric(risk.cost).costs_token_edits:
        raise InputError(
            "Under training.bpe_dropout a reference is cut at random, so even a right translation has tokens to edit. "
            "Use the cost bleu or chrf."
        )
    if risk.warmup_updates and training.max_updates and risk.warmup_updates >= training.max_updates:
        raise InputError(
            "objective.risk.warmup_updates leaves no update for the risk. Lower it, or raise training.max_updates."
        )


def _check_shortlist(recipe: "TrainingRecipe") -> None:
    """Refuse a shortlist that no engine would use."""
    if recipe.decoding.shortlist and not recipe.checkpoint_config().runs_on_ctranslate2:
        raise InputError(
            "A shortlist speeds up CTranslate2, which cannot run this model. Leave decoding.shortlist out."
        )


def _check_multilingual_model(recipe: "TrainingRecipe", multilingual: MultilingualSettings) -> None:
    """Refuse settings that contradict the section `multilingual`, or that need one language pair."""
    if recipe.objective.language and multilingual.marking == "embedding":
        raise InputError(
            "A decoder that is given the language at every step has nothing to learn from the language loss. Use "
            "multilingual.marking: token, or leave the loss out."
        )
    if multilingual.mask_training and not multilingual.mask_decoding:
        raise InputError(
            "A model that trains under masks never learns to avoid the other tokens, so it must decode under them too. "
            "Turn multilingual.mask_decoding on, or mask_training off."
        )
    if recipe.data.source_language or recipe.data.target_language:
        raise InputError(
            "A multilingual model takes its languages from its corpora. Leave data.source_language and "
            "data.target_language out."
        )
    if recipe.family.has_fixed_direction:
        raise InputError(
            "A model from Hugging Face is imported for one direction, so it cannot be made multilingual here. "
            "Leave 'multilingual' out."
        )
    if recipe.is_hardening:
        raise InputError(
            "Hardening works on one language pair, so it cannot tune a multilingual model. Leave 'harden' out."
        )


def _check_model_of_one_direction(recipe: "TrainingRecipe") -> None:
    """Refuse settings that only a multilingual model can use."""
    if recipe.objective.language:
        raise InputError(
            "The language loss needs several languages to tell apart. Add a section `multilingual`, or leave it out."
        )
    if any(entry.reverse for entry in recipe.data.train_entries()):
        raise InputError(
            "'reverse' is for the corpora of a multilingual model. Leave it out, and choose the direction with "
            "data.source_language."
        )


def _check_source_fields(recipe: "TrainingRecipe") -> None:
    """Refuse settings that do not suit the further source fields of the data, once those are known."""
    fields = recipe.data.fields
    if fields is None:
        return
    if not fields and recipe.model_settings.combines_fields:
        raise InputError(
            "model.combine and model.gate_alpha are for several source fields, and the data has one. Import the corpus "
            "with `fields`, or leave them out."
        )
    for name in recipe.tokenizer_settings.fields:
        if name not in fields:
            raise InputError(
                f"tokenizer.fields names {name!r}, but the data's further fields are: {', '.join(fields) or 'none'}."
            )
    if fields and recipe.decoding.raw is False:
        raise InputError("A text with fields cannot be cut into sentences. Leave decoding.raw out.")


def _check_hints(recipe: "TrainingRecipe") -> None:
    """Refuse hints for a model that is raw, and so is never given a memory, a glossary or a context."""
    if recipe.data.fields:
        raise InputError("A model with source fields reads raw text, which comes without hints. Leave 'hints' out.")
    levels = [recipe.tokenizer_settings.source, recipe.tokenizer_settings.target]
    cuts_no_words = any(isinstance(level, CharacterLevel | SymbolLevel) for level in levels)
    if recipe.decoding.raw or (recipe.decoding.raw is None and cuts_no_words):
        raise InputError(RAW_MODEL_HAS_NO_HINTS)


def _check_language_model(recipe: "TrainingRecipe") -> None:
    """Refuse settings and metrics that need a source or a translation."""
    data, tokenizer = recipe.data, recipe.tokenizer_settings
    unsupported = {
        "objective.risk": recipe.objective.risk,
        "multilingual": recipe.multilingual,
        "hints": recipe.hints,
        "gate": recipe.gate,
        "harden": recipe.is_hardening,
        "data.source_language": data.source_language,
        "data.fields": data.fields,
        "a corpus's tag": any(entry.tag for entry in data.train_entries()),
        "tokenizer.source, tokenizer.joint": tokenizer.joint is not None or tokenizer.source != SubwordLevel(),
    }
    for name, is_set in unsupported.items():
        if is_set:
            raise InputError(f"A language model has no source and translates nothing. Leave this out: {name}.")
    for name in _named_metrics(recipe):
        if get_metric(name).needs_decoding:
            raise InputError(f"A language model has no translations to score by {name}. Use loss or perplexity.")
