"""The automatic choices of a recipe that trains. A resolved recipe records them, so they may improve between releases.

The figures in the comments are BLEU on Multi30k's German-English validation set, from short runs with one seed each.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.data.tokenizers.settings import TokenizerSettings
from tolmach.ml.data.tokenizers.special_ids import MAX_SOURCE_TOKENS
from tolmach.ml.families.settings import REFERENCE_WIDTH, DecodingSettings, Preset, TextModelSettings
from tolmach.ml.metrics.metric import BleuTokenizer
from tolmach.ml.metrics.table import MetricName
from tolmach.ml.tasks.train.data_settings import DataSettings
from tolmach.ml.tasks.train.recipe import RecipeT, TrainingRecipe, TrainRecipe
from tolmach.ml.training.objectives.settings import CrossEntropy, FenchelYoung, ObjectiveSettings
from tolmach.ml.training.optimization.settings import Muon, OptimizerSettings
from tolmach.ml.training.settings import (
    MAX_LEARNING_RATE,
    Precision,
    RunSettings,
    TrainingSettings,
    ValidationSettings,
)

RunSettingsT = TypeVar("RunSettingsT", bound=RunSettings)

SENTENCE_HEADROOM = 1.25  # a served sentence may be so many times as long as those of the training
_DEFAULT_EPOCHS = 30
_MAX_DEFAULT_UPDATES = 200_000
_MIN_TOKENS_FOR_TINY = 4_000_000  # with fewer, `micro` gets further in the same time
_MIN_FOUR_GRAMS_FOR_BLEU = 2_000
_DROPOUT_FROM_EPOCHS = {30: 0.3, 14: 0.2, 4: 0.1, 0: 0.0}
_TYPICAL_BATCH_TOKENS = {"cpu": 1_500, "cuda": 4_000}  # for estimates before the batch size is chosen
# The peak learning rates of a pre-norm model of `REFERENCE_WIDTH`.
_PEAK_RATES = {
    "muon": 4.5e-3,
    "adamw": 2e-3,
    "adam": 2e-3,
    "rmsprop": 1e-3,
    "adafactor": 2e-2,
    "adagrad": 2e-2,
    "sgd": 0.3,
}


@dataclass(frozen=True)
class RunFacts:
    """The inputs of the automatic choices: what a run has found out about its data and its device."""

    device: Literal["cpu", "cuda"]
    languages: LanguagePair
    corpus_pairs: int  # in the training corpora, after cleaning
    epoch_tokens: int  # the mean of the two sides
    length_ratio: float  # of output to source tokens, within which nearly all training pairs stay
    precision: Precision = "fp32"  # the fastest that the device does well
    bleu_tokenizer: BleuTokenizer = "13a"
    epoch_pairs: int = 0  # 0 stands for `corpus_pairs`
    held_out_pairs: int = 0
    valid_four_grams: int | None = None  # of words, in the references of the validation
    tags: tuple[str, ...] = ()
    longest_source: int = 0  # the tokens within which nearly all training sources stay
    pretrained_width: int | None = None  # of a model from Hugging Face, whose settings do not hold it
    reads_prose: bool = True  # False if the texts are no sentences, such as single words or phonemes
    vocabulary_size: int = 8_000
    operations_per_second: float = 1e11  # roughly, of one process in training


@dataclass(frozen=True)
class RunProfile:
    """How the automatic choices depend on where a run starts. The defaults are those of a run from scratch."""

    optimizer: OptimizerSettings = field(default_factory=Muon)  # 26 BLEU after 90 s, against 13.6 with AdamW
    learning_rate_share: float = 1  # of the usual peak rate
    warmup_updates: int | None = None  # None if it follows from the model
    is_short: bool = False  # a short run has smaller batches, a smaller budget and fewer validations
    reinitialized: Sequence[str] | None = None  # the weights that start from random values, or None if all do


def resolve_training(recipe: TrainRecipe, facts: RunFacts) -> TrainRecipe:
    """Return a `train` recipe with every automatic choice made. A resolved recipe comes back unchanged."""
    tokenizer = recipe.tokenizer
    if not recipe.tokenizer_from:
        tokenizer = with_defaults(tokenizer, vocabulary_size=choose_vocabulary_size(tokenizer, facts.corpus_pairs))
    model = _resolve_model_size(recipe, facts)
    if recipe.data.fields:
        model = model.with_automatic_combination()
    recipe = recipe.model_copy(update={"model": model, "tokenizer": tokenizer})
    return resolve_run(recipe, facts, RunProfile())


def resolve_run(recipe: RecipeT, facts: RunFacts, profile: RunProfile) -> RecipeT:
    """Return a recipe whose model and tokenizer are settled with all its other automatic choices made."""
    # Several other sections depend on `training`, so it comes first.
    recipe = recipe.model_copy(update={"training": _resolve_training_section(recipe, facts, profile)})
    device = facts.device if recipe.resources.device == "auto" else recipe.resources.device
    return recipe.model_copy(
        update={
            "data": _resolve_data(recipe, facts),
            "hints": recipe.hints or [],
            "objective": _resolve_objective(recipe, facts, profile),
            "validation": _resolve_validation(recipe, facts),
            "checkpoints": with_defaults(recipe.checkpoints, average_best=_gains_from_averaging(recipe.training)),
            "decoding": _resolve_decoding(recipe.decoding, facts),
            "resources": recipe.resources.model_copy(update={"device": device}),
        }
    )


# The tokenizer and the model


def choose_vocabulary_size(settings: TokenizerSettings, corpus_pairs: int) -> int:
    """Return the vocabulary size that the settings give, or else one that grows with the corpus."""
    if settings.vocabulary_size:
        return settings.vocabulary_size
    if corpus_pairs < 200_000:
        return 8_000  # 4,000 and 2,500 gained nothing on 29,000 pairs
    return 16_000 if corpus_pairs < 2_000_000 else 32_000


def _resolve_model_size(recipe: TrainRecipe, facts: RunFacts) -> TextModelSettings:
    """Return the recipe's `model` with every size filled in. An automatic model is as large as the budget can train."""
    if not recipe.model.has_automatic_size:
        return recipe.model.filled()
    preset = _choose_preset(recipe, facts)
    epochs = _estimate_tokens(recipe, facts, recipe.model.filled(preset)) / facts.epoch_tokens
    return recipe.model.with_automatic_dropout(dropout_for(epochs)).filled(preset)


def _choose_preset(recipe: TrainRecipe, facts: RunFacts) -> Preset:
    """Return the named size of an automatic model, which the budget limits on a CPU, and the corpus on a GPU."""
    if facts.device == "cpu":
        # In a few minutes, `micro` reaches 39.4 BLEU, and a model of twice its width 38.5.
        tokens_of_tiny = _estimate_tokens(recipe, facts, recipe.model.filled("tiny"))
        return "tiny" if tokens_of_tiny >= _MIN_TOKENS_FOR_TINY else "micro"
    if facts.corpus_pairs < 100_000:
        return "tiny"
    return "small" if facts.corpus_pairs < 1_000_000 else "base"


def dropout_for(epochs: float) -> float:
    """Return the rate of dropout for a run that passes over its corpus so many times."""
    # Only repeated data is overfitted. Under two epochs, no dropout gives 31.8 BLEU, against about 28.
    return next(rate for min_epochs, rate in _DROPOUT_FROM_EPOCHS.items() if epochs >= min_epochs)


def _estimate_tokens(recipe: TrainingRecipe, facts: RunFacts, model: TextModelSettings) -> float:
    """Return about how many tokens the budget lets a model of these settings learn from."""
    training = recipe.training
    update_tokens = _estimate_update_tokens(recipe, facts)
    operations_per_minute = 60 * recipe.resources.world_size * facts.operations_per_second
    minute_tokens = operations_per_minute / recipe.family.operations_per_token(model, facts.vocabulary_size)
    limits = []
    if training.max_epochs:
        limits.append(float(training.max_epochs * facts.epoch_tokens))
    if training.max_updates:
        limits.append(training.max_updates * update_tokens)
    if training.max_minutes:
        limits.append(training.max_minutes * minute_tokens)
    return min(limits or [_DEFAULT_EPOCHS * facts.epoch_tokens, _MAX_DEFAULT_UPDATES * update_tokens])


def _estimate_update_tokens(recipe: TrainingRecipe, facts: RunFacts) -> float:
    """Return about how many tokens one update learns from, in all processes together."""
    training = recipe.training
    batch_tokens: float = training.batch_tokens or _TYPICAL_BATCH_TOKENS[facts.device]
    if training.batch_sentences:
        batch_tokens = training.batch_sentences * facts.epoch_tokens / (facts.epoch_pairs or facts.corpus_pairs)
    return batch_tokens * training.accumulation * recipe.resources.world_size


def model_width(recipe: TrainingRecipe, facts: RunFacts) -> int:
    """Return the width of the model's states, from which the learning rate and the batch size follow."""
    return facts.pretrained_width or recipe.model_settings.nominal_width


# The section `training`


def _resolve_training_section(recipe: TrainingRecipe, facts: RunFacts, profile: RunProfile) -> TrainingSettings:
    width = model_width(recipe, facts)
    training = with_defaults(
        recipe.training,
        optimizer=profile.optimizer,
        label_smoothing=_choose_label_smoothing(recipe),
        selection_metric=_choose_selection_metric(recipe, facts),
    )
    uses_muon = isinstance(training.optimizer, Muon)

    # Wider models need smaller steps, and post-norm ones diverge unless they start gently.
    rate_share = math.sqrt(REFERENCE_WIDTH / width)
    model_warmup = 100 if uses_muon else 300
    if recipe.model_settings.has_post_norm:
        rate_share /= 2
    if recipe.model_settings.has_post_norm or width > REFERENCE_WIDTH:
        model_warmup = 2_000
    warmup = profile.warmup_updates or model_warmup
    training = resolve_optimization(training, width, rate_share * profile.learning_rate_share, warmup)

    if training.precision == "auto":
        training = training.model_copy(update={"precision": _choose_precision(recipe, facts, width)})

    if training.batch_sentences:
        epoch_batches = (facts.epoch_pairs or facts.corpus_pairs) / training.batch_sentences
    else:
        training = with_defaults(training, batch_tokens=_choose_batch_tokens(facts, width, uses_muon, profile.is_short))
        epoch_batches = facts.epoch_tokens / resolved_value(training.batch_tokens)
    epoch_updates = math.ceil(epoch_batches / (training.accumulation * recipe.resources.world_size))

    training = resolve_budget(training, epoch_updates, profile.is_short, _first_stage_updates(recipe.objective))
    if recipe.objective.online_distillation and not training.validate_every:  # it acts only on validations
        training = with_defaults(training, num_validations=20)
    return resolve_validation_interval(training, epoch_updates, profile.is_short)


def _choose_label_smoothing(recipe: TrainingRecipe) -> float:
    """Return the usual 0.1 for a translation model with softmax, or if the recipe says how to smooth. Otherwise 0."""
    # Smoothing would cost a language model its perplexity, and a sparse model its zeros.
    translates_with_softmax = recipe.family.translates and recipe.objective.alpha == 1
    names_smoothing = recipe.objective.smoothing != FenchelYoung()
    return 0.1 if translates_with_softmax or names_smoothing else 0.0


def _choose_selection_metric(recipe: TrainingRecipe, facts: RunFacts) -> MetricName:
    if not recipe.family.translates:
        return "loss"
    # With few runs of four words to match, BLEU is mostly chance, and chrF is not.
    if facts.valid_four_grams is not None and facts.valid_four_grams < _MIN_FOUR_GRAMS_FOR_BLEU:
        return "chrf"
    return "bleu"


def resolve_optimization(training: RunSettingsT, width: int, rate_share: float, default_warmup: int) -> RunSettingsT:
    """Return the settings, which name their optimiser, with a learning rate, a warm-up, weight decay and clipping.

    The automatic learning rate peaks at `rate_share` of the optimiser's usual rate, whatever the schedule.
    """
    optimizer, schedule = resolved_value(training.optimizer).kind, training.schedule.kind
    warmup = training.warmup_updates or default_warmup
    rate = _PEAK_RATES[optimizer] * rate_share
    # These two schedules divide the rate, so it takes a larger one to reach the same peak.
    if schedule == "noam":
        rate *= math.sqrt(width * warmup)
    elif schedule == "rsqrt":
        rate *= math.sqrt(warmup)
    rate = float(f"{rate:.2g}")  # two digits read better in the resolved recipe
    return with_defaults(
        training,
        learning_rate=min(rate, MAX_LEARNING_RATE),
        warmup_updates=warmup,
        weight_decay={"muon": 0.1, "adamw": 0.01}.get(optimizer, 0.0),
        clip_norm=0.0 if training.clip_value else 1.0,
        min_learning_rate=1e-8 if schedule == "plateau" else None,
    )


def _choose_precision(recipe: TrainingRecipe, facts: RunFacts, width: int) -> Precision:
    """Return the device's fastest precision, unless that is a CPU on which this model would gain nothing by it."""
    gains_on_cpu = width >= 128 and recipe.family.gains_from_bfloat16_on_cpu
    return "fp32" if facts.device == "cpu" and not gains_on_cpu else facts.precision


def _choose_batch_tokens(facts: RunFacts, width: int, uses_muon: bool, is_short: bool) -> int:
    if facts.device == "cuda":
        tokens = 4_000 if width <= 256 else 8_000
    elif uses_muon:  # one of its steps costs as much as many tokens do, and the more so the wider the model is
        tokens = 1_200 if width <= 128 else 2_000
    else:
        tokens = 1_000
    if not is_short:
        return tokens
    # A short run gains more from many updates than from exact ones, so it gets at least about 30 an epoch.
    if not uses_muon:
        tokens //= 2
    return min(tokens, max(facts.epoch_tokens // 30, 250))


def _first_stage_updates(objective: ObjectiveSettings) -> int:
    """Return the number of updates that the recipe spends on a simpler loss, before its whole objective applies."""
    if objective.risk:
        return objective.risk.warmup_updates or 0
    if objective.variational:
        return objective.variational.autoencoder_updates or 0
    return 0


def resolve_budget(
    training: RunSettingsT, epoch_updates: int, is_short: bool = False, extra_updates: int = 0
) -> RunSettingsT:
    """Return the settings with a limit of some epochs' updates and `extra_updates` more, unless they have a limit."""
    if training.max_minutes or training.max_updates or training.max_epochs:
        return training
    if is_short:
        updates = min(max(8 * epoch_updates, 100), 50_000)
    else:
        updates = min(max(_DEFAULT_EPOCHS * epoch_updates, 500), _MAX_DEFAULT_UPDATES)
    return with_defaults(training, max_updates=updates + extra_updates)


def resolve_validation_interval(training: RunSettingsT, epoch_updates: int, is_short: bool = False) -> RunSettingsT:
    """Return the settings, which have their budget, with a number of validations, unless they say when to validate."""
    if training.validate_every:
        return training
    # About one validation in 10 minutes or 1,000 updates, by the limit that allows the fewest.
    validations_per_unit = [
        (training.max_minutes, 1 / 10),
        (training.max_updates, 1e-3),
        (training.max_epochs, epoch_updates / 1e3),
    ]
    count = math.ceil(min(limit * per_unit for limit, per_unit in validations_per_unit if limit))
    # In a run of a few minutes, more than two validations would take a good part of the time.
    min_count = 2 if training.max_minutes and (is_short or training.max_minutes < 10) else 4
    return with_defaults(training, num_validations=min(max(count, min_count), 100))


# The other sections


def _resolve_data(recipe: TrainingRecipe, facts: RunFacts) -> DataSettings:
    data = recipe.data.model_copy(update={"tags": list(facts.tags or recipe.data.tags)})
    data = with_defaults(data, held_out_pairs=None if data.valid else facts.held_out_pairs)
    if recipe.multilingual:  # its languages are in `multilingual.directions`
        return data
    return with_defaults(data, source_language=facts.languages.source or None, target_language=facts.languages.target)


def _resolve_objective(recipe: TrainingRecipe, facts: RunFacts, profile: RunProfile) -> ObjectiveSettings:
    objective = with_defaults(recipe.objective, likelihood=CrossEntropy())
    tokens = _estimate_tokens(recipe, facts, recipe.model_settings)
    expected_updates = round(tokens / _estimate_update_tokens(recipe, facts))
    return recipe.family.resolve_objective(objective, expected_updates, profile.reinitialized)


def _resolve_validation(recipe: TrainingRecipe, facts: RunFacts) -> ValidationSettings:
    validation = with_defaults(
        recipe.validation,
        bleu_tokenizer=None if recipe.multilingual else facts.bleu_tokenizer,  # each language has its own
        metrics=["bleu", "chrf"] if recipe.family.translates else [],
        diagnostics=recipe.checkpoint_config().is_sparse,
    )
    if validation.batch_tokens or validation.batch_sentences:
        return validation
    training = recipe.training
    # Decoding in a CPU's small training batches would take twice as long.
    batch_tokens = max(training.batch_tokens, 4_000) if training.batch_tokens else None
    return with_defaults(validation, batch_tokens=batch_tokens, batch_sentences=training.batch_sentences)


def _gains_from_averaging(training: TrainingSettings) -> bool:
    """Return whether a mean of the best checkpoints is worth the validation that it costs."""
    # Of only a few checkpoints, the early ones are too far behind, and a budget of minutes has none to spare.
    has_few_validations = training.num_validations is not None and training.num_validations <= 4
    return not (training.max_minutes and has_few_validations)


def _resolve_decoding(decoding: DecodingSettings, facts: RunFacts) -> DecodingSettings:
    length_ratio = math.ceil(facts.length_ratio * 10) / 10  # rounded up to one decimal
    sentence_tokens = round(SENTENCE_HEADROOM * facts.longest_source)
    return with_defaults(
        decoding,
        max_length_ratio=max(length_ratio, 2.0),
        max_sentence_tokens=min(max(sentence_tokens, 48), MAX_SOURCE_TOKENS),
        shortlist=False,  # with one, a translation may depend on the other texts of its batch
        raw=not facts.reads_prose,
    )
