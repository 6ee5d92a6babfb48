"""The automatic model: as large as the budget can train, with as much dropout as the corpus's repeats call for."""

from tolmach.ml.families.settings import Preset, TextModelSettings
from tolmach.ml.tasks.train.circumstances import Circumstances
from tolmach.ml.tasks.train.recipe import TrainingRecipe, TrainRecipe

DEFAULT_EPOCHS, MOST_DEFAULT_UPDATES = 30, 200_000
_TINY_NEEDS = 4_000_000  # tokens, to get further than `micro` does in the same time
_DROPOUT_FROM_EPOCHS = {30: 0.3, 14: 0.2, 4: 0.1, 0: 0.0}
_USUAL_BATCH_TOKENS = {"cpu": 1_500, "cuda": 4_000}


def sized(recipe: TrainRecipe, given: Circumstances) -> TextModelSettings:
    """Return the recipe's `model` with every size filled in."""
    if not recipe.model.has_automatic_size:
        return recipe.model.filled()
    preset = _preset(recipe, given)
    epochs = _tokens(recipe, given, recipe.model.filled(preset)) / given.epoch_tokens
    return recipe.model.with_automatic_dropout(dropout_for(epochs)).filled(preset)


def dropout_for(epochs: float) -> float:
    return next(rate for least, rate in _DROPOUT_FROM_EPOCHS.items() if epochs >= least)


def _preset(recipe: TrainRecipe, given: Circumstances) -> Preset:
    if given.device == "cpu":
        return "tiny" if _tokens(recipe, given, recipe.model.filled("tiny")) >= _TINY_NEEDS else "micro"
    return "tiny" if given.corpus_pairs < 100_000 else "small" if given.corpus_pairs < 1_000_000 else "base"


def expected_updates(recipe: TrainingRecipe, given: Circumstances) -> int:
    """Return about how many updates the budget allows, for a recipe whose model has its size."""
    return round(_tokens(recipe, given, recipe.model_settings) / _update_tokens(recipe, given))


def _update_tokens(recipe: TrainingRecipe, given: Circumstances) -> float:
    training, processes = recipe.training, recipe.resources.processes * recipe.resources.nodes
    by_sentences = (training.batch_sentences or 0) * given.epoch_tokens / (given.epoch_pairs or given.corpus_pairs)
    batch_tokens = training.batch_tokens or by_sentences or _USUAL_BATCH_TOKENS[given.device]
    return batch_tokens * training.accumulation * processes


def _tokens(recipe: TrainingRecipe, given: Circumstances, settings: TextModelSettings) -> float:
    """Return about how many tokens the run will learn from, if its model has these settings."""
    training, processes = recipe.training, recipe.resources.processes * recipe.resources.nodes
    update_tokens = _update_tokens(recipe, given)
    token_operations = recipe.family.operations_per_token(settings, given.vocabulary_size)
    limits = [
        (training.max_epochs, given.epoch_tokens),
        (training.max_updates, update_tokens),
        (training.max_minutes, 60 * processes * given.operations_per_second / token_operations),
    ]
    without_limit = min(DEFAULT_EPOCHS * given.epoch_tokens, MOST_DEFAULT_UPDATES * update_tokens)
    return min((limit * each for limit, each in limits if limit), default=without_limit)
