"""The automatic model: as large as the budget can train, with as much dropout as the corpus's repeats call for."""

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.families.config import ModelSettings, NewModelSettings
from tolmach.ml.families.presets import Preset, operations
from tolmach.ml.tasks.train.circumstances import Circumstances
from tolmach.ml.tasks.train.recipe import TrainingRecipe, TrainRecipe

DEFAULT_EPOCHS, MOST_DEFAULT_UPDATES = 30, 200_000
_TINY_NEEDS = 4_000_000  # tokens, to get further than `micro` does in the same time
_DROPOUT_FROM_EPOCHS = {30: 0.3, 14: 0.2, 4: 0.1, 0: 0.0}
_SLOWNESS_OF_COUPLINGS = 3  # their many small products fall far short of the usual speed
_USUAL_BATCH_TOKENS = {"cpu": 1_500, "cuda": 4_000}


def sized(recipe: TrainRecipe, given: Circumstances) -> NewModelSettings:
    model = recipe.model
    if model.preset or model.width or model.num_heads:
        return model.filled()
    preset = _preset(recipe, given)
    if model.dropout is None:
        dropout = dropout_for(_tokens(recipe, given, preset) / given.epoch_tokens)
        inner = None if model.recurrent else model.inner_dropout or 0.0
        model = model.model_copy(update={"dropout": dropout, "inner_dropout": inner})
    return model.filled(preset)


def dropout_for(epochs: float) -> float:
    return next(rate for least, rate in _DROPOUT_FROM_EPOCHS.items() if epochs >= least)


def _preset(recipe: TrainRecipe, given: Circumstances) -> Preset:
    if given.device == "cpu":
        return "tiny" if _tokens(recipe, given, "tiny") >= _TINY_NEEDS else "micro"
    return "tiny" if given.corpus_pairs < 100_000 else "small" if given.corpus_pairs < 1_000_000 else "base"


def expected_updates(recipe: TrainingRecipe, given: Circumstances) -> int:
    """Of a model that has its size."""
    return round(_tokens(recipe, given, recipe.model.preset or "tiny") / _update_tokens(recipe, given))


def _flowseq_operations(model: ModelSettings, vocabulary_size: int) -> float:
    """For a token of each side, as `presets.operations` counts them."""
    flow, width, inner = (
        resolved_value(model.flow),
        resolved_value(model.width),
        resolved_value(model.feed_forward_width),
    )
    encoders = resolved_value(model.num_encoder_layers) * (4 * width + 2 * inner)
    decoders = (resolved_value(model.num_decoder_layers) + resolved_value(flow.num_posterior_layers)) * (
        8 * width + 2 * inner
    )
    narrow = resolved_value(flow.coupling_width)
    couplings = sum((3 + 12 * steps) / 2**level for level, steps in enumerate(flow.steps))
    prior = couplings * narrow * (8 * narrow + 2 * resolved_value(flow.coupling_feed_forward_width))
    return 6 * (width * (encoders + decoders + vocabulary_size) + _SLOWNESS_OF_COUPLINGS * prior)


def _update_tokens(recipe: TrainingRecipe, given: Circumstances) -> float:
    training, processes = recipe.training, recipe.resources.processes * recipe.resources.nodes
    by_sentences = (training.batch_sentences or 0) * given.epoch_tokens / (given.epoch_pairs or given.corpus_pairs)
    batch_tokens = training.batch_tokens or by_sentences or _USUAL_BATCH_TOKENS[given.device]
    return batch_tokens * training.accumulation * processes


def _tokens(recipe: TrainingRecipe, given: Circumstances, preset: Preset) -> float:
    """About how many the run will learn from."""
    training, processes = recipe.training, recipe.resources.processes * recipe.resources.nodes
    update_tokens = _update_tokens(recipe, given)
    token_operations = sum(operations(preset, given.vocabulary_size))
    if recipe.model.family == "flowseq":
        model = recipe.model.filled(preset) if isinstance(recipe.model, NewModelSettings) else recipe.model
        token_operations = _flowseq_operations(model, given.vocabulary_size)
    limits = [
        (training.max_epochs, given.epoch_tokens),
        (training.max_updates, update_tokens),
        (training.max_minutes, 60 * processes * given.operations_per_second / token_operations),
    ]
    without_limit = min(DEFAULT_EPOCHS * given.epoch_tokens, MOST_DEFAULT_UPDATES * update_tokens)
    return min((limit * each for limit, each in limits if limit), default=without_limit)
