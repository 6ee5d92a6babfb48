"""What a `tune` recipe takes from the config of its base, and from the recipe that trained it."""

from typing import TypeVar

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.settings import Settings, with_defaults
from tolmach.ml.data.batches.settings import MultilingualSettings
from tolmach.ml.families.config import TextModelConfig
from tolmach.ml.families.model_section import ModelChanges, apply_changes
from tolmach.ml.tasks.parsing import read_recipe
from tolmach.ml.tasks.train.recipe import TrainingRecipe
from tolmach.ml.tasks.tune.recipe import KeptState, TuneRecipe, TuningSettings
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint
from tolmach.ml.training.objectives.settings import CrossEntropy

TuneRecipeT = TypeVar("TuneRecipeT", bound=TuneRecipe)

# The settings without which a kept state would mean something else.
_KEPT_WITH: dict[KeptState, tuple[str, ...]] = {
    "optimizer": ("optimizer", "weight_decay", "normalization", "label_smoothing", "clip_norm", "clip_value"),
    "schedule": ("schedule", "learning_rate", "warmup_updates", "min_learning_rate", "optimizer"),
    "best_score": ("selection_metric", "early_stopping"),
    "data_position": (
        "seed",
        "shuffle",
        "batch_tokens",
        "batch_sentences",
        "accumulation",
        "max_length",
        "placeholder_rate",
        "bpe_dropout",
    ),
}


def read_training_recipe(checkpoint: Checkpoint) -> TrainingRecipe | None:
    """Return the recipe that has trained a model of text, or None if the model was imported from Hugging Face."""
    recipe = read_recipe(checkpoint)
    return recipe if isinstance(recipe, TrainingRecipe) else None


def inherit(recipe: TuneRecipeT, config: TextModelConfig, base: TrainingRecipe | None) -> TuneRecipeT:
    """Return the recipe with its changes applied to the base's model, and the settings that go with what it keeps.

    `config` describes the base, and `base` is the recipe that has trained it, if one has.
    """
    model_settings = apply_changes(config.model, recipe.model)
    if recipe.tuning.lora and not config.family.has_adapters:
        raise InputError("tuning.lora is for models from Hugging Face. To train less of this one, use tuning.freeze.")
    if recipe.tuning.lora and recipe.tuning.reinitialize:
        raise InputError("Under tuning.lora, weights that start afresh would never train. Leave reinitialize out.")
    if recipe.decoding.shortlist and not config.decoding.shortlist:
        raise InputError(
            "decoding.shortlist needs a base that has one. Learned from the new corpus alone, it would bar most of "
            "the words that the base knows."
        )
    recipe = recipe.model_copy(
        update={
            "model": ModelChanges.model_validate(model_settings.model_dump()),
            "objective": recipe.objective.model_copy(update={"likelihood": _likelihood(recipe, base)}),
            "multilingual": _multilingual(recipe.multilingual, config.multilingual),
            "decoding": with_defaults(recipe.decoding, shortlist=config.decoding.shortlist, raw=config.decoding.raw),
        }
    )
    if base is None:  # it has no run to keep anything of
        return recipe

    adapters = recipe.tuning.lora or (isinstance(base, TuneRecipe) and base.tuning.lora)
    if adapters and {"optimizer", "schedule"} & set(recipe.tuning.keep):
        raise InputError(
            "A run with LoRA shares its optimiser and schedule with no other, because its adapters are merged when it "
            "ends. Take those two out of tuning.keep."
        )
    given = recipe.training.model_fields_set
    if given & {"batch_tokens", "batch_sentences"}:
        given = given | {"batch_tokens", "batch_sentences"}
    names = {name for kept in recipe.tuning.keep for name in _KEPT_WITH[kept]} - given
    training = recipe.training.model_copy(update={name: getattr(base.training, name) for name in names})
    if "optimizer" in recipe.tuning.keep:
        theirs, ours = resolved_value(base.training.optimizer), training.optimizer or base.training.optimizer
        if (kind := resolved_value(ours).kind) != theirs.kind:
            raise InputError(
                f"tuning.keep has 'optimizer', but the base's is {theirs.kind} and this one is {kind}. "
                "Leave one of the two out."
            )
        training = training.model_copy(update={"optimizer": ours})
    if "best_score" in recipe.tuning.keep and training.watched_metrics() != base.training.watched_metrics():
        raise InputError("tuning.keep has 'best_score', but the base's run watched other metrics. Leave it out.")
    if "best_score" in recipe.tuning.keep and (recipe.harden or base.is_hardening):
        raise InputError(
            "tuning.keep has 'best_score', but a hardening's scores are under an attack of its own. Leave it out."
        )
    data = recipe.data
    if {"data_position", "best_score"} & set(recipe.tuning.keep) and not data.valid and data.held_out_pairs is None:
        data = data.model_copy(update={"held_out_pairs": base.data.held_out_pairs})
    if "data_position" in recipe.tuning.keep and "cleaning" not in recipe.data.model_fields_set:
        data = data.model_copy(update={"cleaning": base.data.cleaning})
    tuning = recipe.tuning
    if "data_position" in tuning.keep:  # a place in the order of batches holds only for the same mixture
        earlier = base.tuning if isinstance(base, TuneRecipe) else TuningSettings()
        tuning = with_defaults(tuning, replay=earlier.replay or 0.0, interpolation=earlier.interpolation or 0.0)
    return recipe.model_copy(update={"training": training, "data": data, "tuning": tuning})


def _likelihood(recipe: TuneRecipe, base: TrainingRecipe | None) -> Settings | None:
    """The base's kind unless the recipe names one, but not the weight that it had among the base's other terms."""
    own, theirs = recipe.objective.likelihood, base.objective.likelihood if base else CrossEntropy()
    if theirs is None or (own and "kind" in own.model_fields_set):
        return own
    return theirs.model_copy(update={"weight": own.weight if own else 1.0})


def _multilingual(own: MultilingualSettings | None, base: MultilingualSettings | None) -> MultilingualSettings | None:
    """The base's languages keep their tokens."""
    if own is None or base is None:
        return own or base
    merged = base.model_copy(update={name: getattr(own, name) for name in own.model_fields_set})
    if (merged.marking, merged.by or base.by) != (base.marking, base.by):
        raise InputError("multilingual.marking and multilingual.by are the base's for good. Leave them out.")
    directions = list(dict.fromkeys([*base.directions, *own.directions]))
    return merged.model_copy(update={"by": base.by, "directions": directions})
