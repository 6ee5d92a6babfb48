"""Combinations of a training recipe's sections that make no sense, each with the reason."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tolmach.ml.data.tokenizers.settings import SubwordLevel
from tolmach.ml.families.table import text_family_names
from tolmach.ml.metrics.table import get_metric
from tolmach.ml.training.objectives.settings import CrossEntropy, FenchelYoung

if TYPE_CHECKING:
    from tolmach.ml.tasks.train.recipe import TrainingRecipe

Rule = tuple[object, str]  # it is broken if the first is true


def conflict(recipe: "TrainingRecipe") -> str | None:
    """A tuning must have inherited from its base, and `data.fields` must be known, if any rule is to see them."""
    topics = _of_family, _of_objective, _of_languages, _of_fields, _of_language_models
    return next((reason for rules in topics for broken, reason in rules(recipe) if broken), None)


def _of_family(recipe: "TrainingRecipe") -> Iterator[Rule]:
    family, objective, training = recipe.family, recipe.objective, recipe.training
    yield (
        objective.variational and not family.variational,
        f"objective.variational is for the family {text_family_names(lambda family: family.variational)}. "
        "Leave it out.",
    )
    yield (
        training.activation_checkpointing and not family.has_activation_checkpointing,
        f"training.activation_checkpointing computes a Transformer's layers twice, and a {family.name} model has none.",
    )
    yield (
        training.precision == "fp16" and recipe.resources.device == "cpu" and not family.trains_in_float16_on_cpu,
        f"A CPU cannot train a {family.name} model in fp16. Leave training.precision out.",
    )
    if family.autoregressive:
        return
    of_prefixes = {
        "objective.likelihood": objective.likelihood not in (None, CrossEntropy()),
        "objective.smoothing": objective.smoothing != FenchelYoung(),
        "objective.distillation": objective.distillation,
        "objective.online_distillation": objective.online_distillation,
        "objective.risk": objective.risk,
        "multilingual": recipe.multilingual,
        "data.fields": recipe.data.fields,
        "harden": recipe.is_hardening,
        "validation.diagnostics": recipe.validation.diagnostics,
        "the normalization sentence_means": training.normalization == "sentence_means",
    }
    for name, given in of_prefixes.items():
        yield given, f"The family {family.name} does not have this. Leave it out: {name}."
    first_stage = objective.variational and objective.variational.autoencoder_updates
    yield (
        first_stage and training.max_updates and first_stage >= training.max_updates,
        "objective.variational.autoencoder_updates leaves no update for the prior. Lower it, or raise "
        "training.max_updates.",
    )


def _of_objective(recipe: "TrainingRecipe") -> Iterator[Rule]:
    objective, training, sparse = recipe.objective, recipe.training, recipe.objective.alpha > 1
    online, risk = objective.online_distillation, objective.risk
    yield (
        sparse and objective.smoothing.kind == "szegedy",
        "Szegedy's smoothing is defined for softmax alone. With a sparse likelihood, use fenchel_young.",
    )
    yield (
        training.label_smoothing == 0 and objective.smoothing != FenchelYoung(),
        "objective.smoothing has nothing to spread. Give training.label_smoothing above 0, or leave it out.",
    )
    for name in [*training.watched_metrics(), *(recipe.validation.metrics or [])]:
        metric = get_metric(name)
        yield (
            sparse and metric.needs_softmax,
            f"A sparse model may give a reference no probability, so it has no {name}. Use the metric loss.",
        )
        yield metric.modality != "text", f"The metric {name} is for {metric.modality}s. Use loss."
    always = [objective.distillation and objective.distillation.weight, risk and risk.schedule == "mtl"]
    yield (
        objective.likelihood and objective.likelihood.weight == 0 and not any(always),
        "With a likelihood of weight 0, some updates have nothing to minimise. Give it a weight.",
    )
    yield (
        online and online.teacher_weights == "moving_average" and not training.moving_average,
        "A teacher of the moving average needs training.moving_average. Give that, or leave teacher_weights out.",
    )
    yield (
        online and training.num_validations and training.num_validations < 3,
        "Online distillation can start only after a second validation, so it needs at least 3. Raise "
        "training.num_validations.",
    )
    yield (
        online and training.max_epochs and online.warmup_epochs >= training.max_epochs,
        "objective.online_distillation.warmup_epochs leaves no epoch to distil in. Lower it, or raise "
        "training.max_epochs.",
    )
    yield (
        risk and get_metric(risk.cost).costs_token_edits and training.bpe_dropout,
        "Under training.bpe_dropout a reference is cut at random, so even a right translation has tokens to edit. Use "
        "the cost bleu or chrf.",
    )
    yield (
        risk and risk.warmup_updates and training.max_updates and risk.warmup_updates >= training.max_updates,
        "objective.risk.warmup_updates leaves no update for the risk. Lower it, or raise training.max_updates.",
    )
    yield (
        recipe.decoding.shortlist and not recipe.checkpoint_config().runs_on_ctranslate2,
        "A shortlist speeds up CTranslate2, which cannot run this model. Leave decoding.shortlist out.",
    )


def _of_languages(recipe: "TrainingRecipe") -> Iterator[Rule]:
    data, several = recipe.data, recipe.multilingual
    yield (
        recipe.objective.language and not several,
        "The language loss needs several languages to tell apart. Add a section `multilingual`, or leave it out.",
    )
    yield (
        not several and any(use.reverse for use in data.uses()),
        "'reverse' is for the corpora of a multilingual model. Others are turned to face data.source_language.",
    )
    if not several:
        return
    yield (
        recipe.objective.language and several.marking == "embedding",
        "A decoder that is given the language at every step has nothing to learn from the language loss. Use "
        "multilingual.marking: token, or leave the loss out.",
    )
    yield (
        several.mask_training and not several.mask_decoding,
        "A model that trains under masks never learns to avoid the other tokens, so it must decode under them too.",
    )
    yield (
        data.source_language or data.target_language,
        "A multilingual model takes its languages from its corpora. Leave data.source_language and "
        "data.target_language out.",
    )
    yield (
        recipe.family.has_fixed_direction,
        "A model from Hugging Face is imported for one direction, so it cannot be made multilingual here.",
    )
    yield (
        recipe.is_hardening,
        "Hardening works on one language pair, so it cannot tune a multilingual model.",
    )


def _of_fields(recipe: "TrainingRecipe") -> Iterator[Rule]:
    fields = recipe.data.fields
    if fields is None:
        return
    yield (
        not fields and recipe.model_settings.combines_fields,
        "model.combine and model.gate_alpha are for several source fields, and the data has one. Import the corpus "
        "with `fields`, or leave them out.",
    )
    for name in recipe.tokenizer_settings.fields:
        yield (
            name not in fields,
            f"tokenizer.fields names {name!r}, but the data's further fields are: {', '.join(fields) or 'none'}.",
        )
    yield (
        fields and recipe.decoding.raw is False,
        "A text with fields cannot be cut into sentences. Leave decoding.raw out.",
    )


def _of_language_models(recipe: "TrainingRecipe") -> Iterator[Rule]:
    if recipe.family.translates:
        return
    data, levels = recipe.data, recipe.tokenizer_settings
    about_sources = {
        "objective.risk": recipe.objective.risk,
        "multilingual": recipe.multilingual,
        "gate": recipe.gate,
        "harden": recipe.is_hardening,
        "data.source_language": data.source_language,
        "data.fields": data.fields,
        "a corpus's tag": any(use.tag for use in data.uses()),
        "tokenizer.source, tokenizer.joint": levels.joint is not None or levels.source != SubwordLevel(),
    }
    for name, given in about_sources.items():
        yield given, f"A language model has no source and translates nothing. Leave this out: {name}."
    metrics = [*recipe.training.watched_metrics(), *(recipe.validation.metrics or [])]
    for metric in metrics:
        yield (
            get_metric(metric).needs_decoding,
            f"A language model has no translations to score by {metric}. Use loss or perplexity.",
        )
