"""The automatic choices. A resolved recipe records them, so they may improve between releases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.settings import with_defaults
from tolmach.ml.data.tokenizers.settings import TokenizerSettings
from tolmach.ml.data.tokenizers.special_ids import MAX_SOURCE_TOKENS
from tolmach.ml.families.settings import REFERENCE_WIDTH
from tolmach.ml.metrics.table import MetricName
from tolmach.ml.tasks.train.circumstances import Circumstances
from tolmach.ml.tasks.train.recipe import RecipeT, TrainingRecipe, TrainRecipe
from tolmach.ml.tasks.train.sizing import DEFAULT_EPOCHS, MOST_DEFAULT_UPDATES, expected_updates, sized
from tolmach.ml.training.objectives.settings import CrossEntropy, FenchelYoung, ObjectiveSettings
from tolmach.ml.training.optimization.settings import Muon, OptimizerSettings
from tolmach.ml.training.settings import MAX_LEARNING_RATE, RunSettings, TrainingSettings

SENTENCE_HEADROOM = 1.25  # a served sentence may be so much longer than those of the training
_FOUR_GRAMS_FOR_BLEU = 2_000
S = TypeVar("S", bound=RunSettings)

# Peak rates at a width of 256, with normalisation before each block.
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
class RunProfile:
    """How the automatic choices depend on where a run starts. The defaults are those of a run from scratch."""

    optimizer: OptimizerSettings = field(default_factory=Muon)
    learning_rate_share: float = 1  # of the usual peak rate
    warmup_updates: int | None = None  # if not chosen from the model
    is_short: bool = False  # then it has smaller batches, a smaller budget and fewer validations
    reinitialized: Sequence[str] | None = None  # the weights that start from random values, or None if all do


def vocabulary_size(settings: TokenizerSettings, corpus_pairs: int) -> int:
    automatic = 8_000 if corpus_pairs < 200_000 else 16_000 if corpus_pairs < 2_000_000 else 32_000
    return settings.vocabulary_size or automatic


def resolve(recipe: TrainRecipe, given: Circumstances) -> TrainRecipe:
    """Fill in all that the recipe of a run from scratch leaves open. A resolved recipe comes back unchanged."""
    size = None if recipe.tokenizer_from else vocabulary_size(recipe.tokenizer, given.corpus_pairs)
    tokenizer = with_defaults(recipe.tokenizer, vocabulary_size=size)
    model = sized(recipe, given)
    if recipe.data.fields:
        model = model.with_automatic_combination()
    return resolve_run(recipe.model_copy(update={"model": model, "tokenizer": tokenizer}), given, RunProfile())


def resolve_run(recipe: RecipeT, given: Circumstances, profile: RunProfile) -> RecipeT:
    """Fill in all that a recipe leaves open, once its model and its tokenizer are settled."""
    device = given.device if recipe.resources.device == "auto" else recipe.resources.device
    training = _training(recipe, given, profile)
    validation = with_defaults(
        recipe.validation,
        bleu_tokenizer=None if recipe.multilingual else given.bleu_tokenizer,  # each language has its own
        metrics=["bleu", "chrf"] if recipe.family.translates else [],
        diagnostics=recipe.checkpoint_config().is_sparse,
    )
    own_languages = {"source_language": given.languages.source or None, "target_language": given.languages.target}
    if not (validation.batch_tokens or validation.batch_sentences):
        # Decoding in a CPU's small training batches would take twice as long.
        tokens = training.batch_tokens and max(training.batch_tokens, 4_000)
        validation = with_defaults(validation, batch_tokens=tokens, batch_sentences=training.batch_sentences)
    return recipe.model_copy(
        update={
            "data": with_defaults(
                recipe.data.model_copy(update={"tags": list(given.tags or recipe.data.tags)}),
                held_out_pairs=None if recipe.data.valid else given.held_out_pairs,
                **({} if recipe.multilingual else own_languages),
            ),
            "objective": _objective(recipe.model_copy(update={"training": training}), given, profile),
            "training": training,
            "validation": validation,
            # Early checkpoints are too far behind for a mean with them to win, and trying costs a validation.
            "checkpoints": with_defaults(recipe.checkpoints, average_best=not _few_validations_in_minutes(training)),
            "decoding": with_defaults(
                recipe.decoding,
                max_length_ratio=max(2.0, math.ceil(given.length_ratio * 10) / 10),
                max_sentence_tokens=min(max(48, round(SENTENCE_HEADROOM * given.longest_source)), MAX_SOURCE_TOKENS),
                shortlist=False,
                raw=not given.reads_prose,
            ),
            "resources": recipe.resources.model_copy(update={"device": device}),
        }
    )


def _objective(recipe: TrainingRecipe, given: Circumstances, profile: RunProfile) -> ObjectiveSettings:
    objective = with_defaults(recipe.objective, likelihood=CrossEntropy())
    return recipe.family.resolve_objective(objective, expected_updates(recipe, given), profile.reinitialized)


def _few_validations_in_minutes(training: TrainingSettings) -> bool:
    return bool(training.max_minutes and training.num_validations and training.num_validations <= 4)


def _training(recipe: TrainingRecipe, given: Circumstances, profile: RunProfile) -> TrainingSettings:
    width = given.pretrained_width or recipe.model_settings.nominal_width
    training = _optimization(recipe, width, profile)
    translates, objective = recipe.family.translates, recipe.objective
    smoothed = (translates and objective.alpha == 1) or objective.smoothing != FenchelYoung()
    training = with_defaults(
        training, label_smoothing=0.1 * smoothed, selection_metric=_selection_metric(recipe, given)
    )
    if training.precision == "auto":
        # A narrow model gains nothing by it.
        plain = given.device == "cpu" and (width < 128 or not recipe.family.gains_from_bfloat16_on_cpu)
        training = training.model_copy(update={"precision": "fp32" if plain else given.precision})
    if training.batch_sentences:
        batches = (given.epoch_pairs or given.corpus_pairs) / training.batch_sentences
    else:
        on_gpu = 4_000 if width <= 256 else 8_000
        # A step of Muon costs as much as many tokens do, and the more so the wider the model is.
        on_muon = isinstance(training.optimizer, Muon)
        on_cpu = 1_000 if not on_muon else 1_200 if width <= 128 else 2_000
        tokens = on_cpu if given.device == "cpu" else on_gpu
        if profile.is_short:  # it gains more from many updates than from exact ones
            tokens = min(tokens if on_muon else tokens // 2, max(given.epoch_tokens // 30, 250))
        training = with_defaults(training, batch_tokens=tokens)
        batches = given.epoch_tokens / resolved_value(training.batch_tokens)
    batches_per_update = training.accumulation * recipe.resources.processes * recipe.resources.nodes
    if objective.online_distillation and not training.validate_every:  # it acts only on validations
        training = with_defaults(training, num_validations=20)
    risk, variational = objective.risk, objective.variational
    first_stage = risk.warmup_updates if risk else variational.autoencoder_updates if variational else 0
    return rhythm(training, math.ceil(batches / batches_per_update), profile.is_short, first_stage or 0)


def _selection_metric(recipe: TrainingRecipe, given: Circumstances) -> MetricName:
    """Return the automatic metric. With few runs of four words to match, BLEU is mostly chance, and chrF is not."""
    if not recipe.family.translates:
        return "loss"
    return "chrf" if given.valid_four_grams is not None and given.valid_four_grams < _FOUR_GRAMS_FOR_BLEU else "bleu"


def _optimization(recipe: TrainingRecipe, width: int, profile: RunProfile) -> TrainingSettings:
    training = with_defaults(recipe.training, optimizer=profile.optimizer)
    has_post_norm = recipe.model_settings.has_post_norm
    # Wider models need smaller steps, and post-norm ones diverge unless they start gently.
    share = math.sqrt(REFERENCE_WIDTH / width) / (2 if has_post_norm else 1)
    gentle_start = 100 if isinstance(training.optimizer, Muon) else 300
    if width > REFERENCE_WIDTH or has_post_norm:
        gentle_start = 2_000
    warmup = training.warmup_updates or profile.warmup_updates or gentle_start
    return optimization(training, width, share * profile.learning_rate_share, warmup)


def optimization(training: S, width: int, share: float, warmup: int) -> S:
    """Of a run that has its optimiser. `share` is of that one's usual peak rate."""
    optimizer, schedule = resolved_value(training.optimizer).kind, training.schedule.kind
    peak = _PEAK_RATES[optimizer] * share
    # These two schedules divide the rate, so it takes a larger one to reach the same peak.
    rate = peak * math.sqrt({"noam": width * warmup, "rsqrt": warmup}.get(schedule, 1))
    return with_defaults(
        training,
        learning_rate=min(float(f"{rate:.2g}"), MAX_LEARNING_RATE),
        warmup_updates=warmup,
        weight_decay={"muon": 0.1, "adamw": 0.01}.get(optimizer, 0.0),
        clip_norm=0.0 if training.clip_value else 1.0,
        min_learning_rate=1e-8 if schedule == "plateau" else None,
    )


def rhythm(training: S, epoch_updates: int, is_short: bool = False, extra_updates: int = 0) -> S:
    if not (training.max_minutes or training.max_updates or training.max_epochs):
        epochs, fewest, most = (8, 100, 50_000) if is_short else (DEFAULT_EPOCHS, 500, MOST_DEFAULT_UPDATES)
        training = with_defaults(training, max_updates=min(max(epochs * epoch_updates, fewest), most) + extra_updates)
    if training.validate_every:
        return training
    # About one validation in 10 minutes or 1,000 updates, by the limit that allows the fewest.
    limits = [
        (training.max_minutes, 1 / 10),
        (training.max_updates, 1e-3),
        (training.max_epochs, epoch_updates / 1e3),
    ]
    count = min(limit * per_unit for limit, per_unit in limits if limit)
    # In a run of a few minutes, more validations would take a good part of the time.
    at_least = 2 if training.max_minutes and (is_short or training.max_minutes < 10) else 4
    return with_defaults(training, num_validations=min(max(at_least, math.ceil(count)), 100))
