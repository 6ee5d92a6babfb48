"""What a `tune` recipe takes from the recipe of its base."""

from tolmach.ml.errors import InputError
from tolmach.ml.recipes.model import PRESETS
from tolmach.ml.recipes.recipe import Kept, TrainingRecipe, TuneRecipe

# The settings without which a kept state would mean something else.
_KEPT_WITH: dict[Kept, tuple[str, ...]] = {
    "optimizer": ("optimizer", "weight_decay"),
    "schedule": ("schedule", "learning_rate", "warmup_updates"),
    "best_score": ("selection_metric", "early_stopping"),
    "data_position": ("seed", "shuffle", "batch_tokens", "batch_sentences"),
}


def inherit(recipe: TuneRecipe, base: TrainingRecipe) -> TuneRecipe:
    """The base's model with the recipe's changes, and the settings that go with what it keeps."""
    changes = {name: value for name, value in recipe.model.model_dump(exclude_unset=True).items() if value is not None}
    if recipe.model.preset:
        changes = PRESETS[recipe.model.preset] | changes
    model = base.model.model_copy(update=changes)
    if fault := model.misfit():
        raise InputError(f"model: {fault}")

    given = recipe.training.model_fields_set
    if given & {"batch_tokens", "batch_sentences"}:
        given = given | {"batch_tokens", "batch_sentences"}
    names = {name for kept in recipe.tuning.keep for name in _KEPT_WITH[kept]} - given
    training = recipe.training.model_copy(update={name: getattr(base.training, name) for name in names})
    if "optimizer" in recipe.tuning.keep and training.optimizer.kind != base.training.optimizer.kind:
        raise InputError(
            f"tuning.keep has 'optimizer', but the base's is {base.training.optimizer.kind} and this one is "
            f"{training.optimizer.kind}. Leave one of the two out."
        )
    if "best_score" in recipe.tuning.keep and training.watched_metrics() != base.training.watched_metrics():
        raise InputError("tuning.keep has 'best_score', but the base's run watched other metrics. Leave it out.")
    return recipe.model_copy(update={"model": recipe.model.model_validate(model.model_dump()), "training": training})
