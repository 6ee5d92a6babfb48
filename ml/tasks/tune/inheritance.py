"""The settings that a `tune` recipe inherits from the config of its base, and from the recipe that trained the base."""

from typing import TypeVar

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.settings import Settings, with_defaults
from tolmach.ml.data.batches.settings import MultilingualSettings
from tolmach.ml.families.config import TextModelConfig
from tolmach.ml.families.model_section import ModelChanges, apply_changes
from tolmach.ml.tasks.parsing import read_recipe
from tolmach.ml.tasks.train.data_settings import DataSettings
from tolmach.ml.tasks.train.recipe import TrainingRecipe
from tolmach.ml.tasks.tune.recipe import RunState, TuneRecipe, TuningSettings
from tolmach.ml.training.checkpoints.checkpoint import Checkpoint
from tolmach.ml.training.objectives.settings import CrossEntropy
from tolmach.ml.training.settings import TrainingSettings

TuneRecipeT = TypeVar("TuneRecipeT", bound=TuneRecipe)

_BATCH_SIZE_FIELDS = {"batch_tokens", "batch_sentences"}
# The fields of `training` that come with each state of `tuning.keep`, which would mean something else without them.
_FIELDS_OF_STATE: dict[RunState, tuple[str, ...]] = {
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
    return read_recipe(checkpoint).inheritable_training()


def inherit(recipe: TuneRecipeT, base_config: TextModelConfig, base_recipe: TrainingRecipe | None) -> TuneRecipeT:
    """Return the recipe with its base's model settings, and with the settings that go with `tuning.keep`.

    `base_recipe` is the one that has trained the base, if any has. Raise `InputError` if the two do not go together.
    """
    model_settings = apply_changes(base_config.model, recipe.model)
    _check_against_config(recipe, base_config)
    base_decoding = base_config.decoding
    recipe = recipe.model_copy(
        update={
            "model": ModelChanges.model_validate(model_settings.model_dump()),
            "objective": recipe.objective.model_copy(update={"likelihood": _inherit_likelihood(recipe, base_recipe)}),
            "multilingual": _inherit_multilingual(recipe.multilingual, base_config.multilingual),
            "hints": base_config.hints if recipe.hints is None else recipe.hints,
            "decoding": with_defaults(recipe.decoding, shortlist=base_decoding.shortlist, raw=base_decoding.raw),
        }
    )
    if base_recipe is None:  # there is no run to keep anything of
        return recipe

    recipe = recipe.model_copy(
        update={
            "training": _inherit_training(recipe, base_recipe),
            "data": _inherit_data(recipe, base_recipe),
            "tuning": _inherit_replay(recipe.tuning, base_recipe),
        }
    )
    _check_states_to_keep(recipe, base_config, base_recipe)
    return recipe


def _check_against_config(recipe: TuneRecipe, base_config: TextModelConfig) -> None:
    """Refuse adapters or a shortlist that this base cannot be given."""
    if recipe.tuning.lora and not base_config.family.has_adapters:
        raise InputError("tuning.lora is for models from Hugging Face. To train less of this one, use tuning.freeze.")
    if recipe.tuning.lora and recipe.tuning.reinitialize:
        raise InputError("Under tuning.lora, weights that start afresh would never train. Leave reinitialize out.")
    if recipe.decoding.shortlist and not base_config.decoding.shortlist:
        raise InputError(
            "decoding.shortlist needs a base that has one. Learned from the new corpus alone, it would bar most of "
            "the words that the base knows. Leave it out."
        )


def _inherit_likelihood(recipe: TuneRecipe, base_recipe: TrainingRecipe | None) -> Settings | None:
    """Return the recipe's likelihood if it names a kind, or else the base's kind at the recipe's weight."""
    likelihood = recipe.objective.likelihood
    base_likelihood = base_recipe.objective.likelihood if base_recipe else CrossEntropy()
    if base_likelihood is None or (likelihood and "kind" in likelihood.model_fields_set):
        return likelihood
    # The base's weight was relative to the other terms of its own objective.
    return base_likelihood.model_copy(update={"weight": likelihood.weight if likelihood else 1.0})


def _inherit_multilingual(
    settings: MultilingualSettings | None, base_settings: MultilingualSettings | None
) -> MultilingualSettings | None:
    """Return the base's section `multilingual` with the recipe's changes, and with its new directions added."""
    if settings is None or base_settings is None:
        return settings or base_settings
    merged = base_settings.model_copy(update={name: getattr(settings, name) for name in settings.model_fields_set})
    if merged.marking != base_settings.marking or merged.by not in {None, base_settings.by}:
        raise InputError("A tuning cannot change the base's multilingual.marking or multilingual.by. Leave them out.")
    # The base's directions come first, so that its languages keep their tokens.
    directions = list(dict.fromkeys([*base_settings.directions, *settings.directions]))
    return merged.model_copy(update={"by": base_settings.by, "directions": directions})


def _inherit_training(recipe: TuneRecipe, base_recipe: TrainingRecipe) -> TrainingSettings:
    """Return the recipe's `training` with the base's values for the open fields that go with `tuning.keep`."""
    explicit_fields = recipe.training.model_fields_set
    if explicit_fields & _BATCH_SIZE_FIELDS:  # either of them sets the batch size
        explicit_fields = explicit_fields | _BATCH_SIZE_FIELDS
    names = {name for state in recipe.tuning.keep for name in _FIELDS_OF_STATE[state]} - explicit_fields
    training = recipe.training.model_copy(update={name: getattr(base_recipe.training, name) for name in names})
    if "optimizer" in recipe.tuning.keep:  # a recipe may also leave it open with an explicit null
        training = with_defaults(training, optimizer=base_recipe.training.optimizer)
    return training


def _inherit_data(recipe: TuneRecipe, base_recipe: TrainingRecipe) -> DataSettings:
    """Return the recipe's `data` with the base's split and cleaning, where `tuning.keep` depends on those."""
    data, keep = recipe.data, recipe.tuning.keep
    if ("data_position" in keep or "best_score" in keep) and not data.valid and data.held_out_pairs is None:
        data = data.model_copy(update={"held_out_pairs": base_recipe.data.held_out_pairs})
    if "data_position" in keep and "cleaning" not in data.model_fields_set:
        data = data.model_copy(update={"cleaning": base_recipe.data.cleaning})
    return data


def _inherit_replay(tuning: TuningSettings, base_recipe: TrainingRecipe) -> TuningSettings:
    """Return the recipe's `tuning` with the base's replay and interpolation, if it keeps the position in the data."""
    if "data_position" not in tuning.keep:
        return tuning
    # A position in the order of batches holds only for the same mixture of corpora.
    base_tuning = _tuning_of(base_recipe)
    return with_defaults(tuning, replay=base_tuning.replay or 0.0, interpolation=base_tuning.interpolation or 0.0)


def _tuning_of(recipe: TrainingRecipe) -> TuningSettings:
    """Return a recipe's `tuning`, which for a run from scratch is empty."""
    return recipe.tuning if isinstance(recipe, TuneRecipe) else TuningSettings()


def _check_states_to_keep(recipe: TuneRecipe, base_config: TextModelConfig, base_recipe: TrainingRecipe) -> None:
    """Refuse a state of `tuning.keep` that would mean something else in this run than in the base's."""
    keep = recipe.tuning.keep
    either_has_adapters = recipe.tuning.lora or _tuning_of(base_recipe).lora
    if either_has_adapters and ("optimizer" in keep or "schedule" in keep):
        raise InputError(
            "A run with LoRA shares its optimiser and schedule with no other, because its adapters are merged when it "
            "ends. Take those two out of tuning.keep."
        )
    if ("best_score" in keep or "data_position" in keep) and recipe.hints != base_config.hints:
        raise InputError(
            "Other hints than the base's change the batches and the scores. Take best_score and data_position out of "
            "tuning.keep."
        )
    if "optimizer" in keep:
        optimizer = resolved_value(recipe.training.optimizer).kind
        base_optimizer = resolved_value(base_recipe.training.optimizer).kind
        if optimizer != base_optimizer:
            raise InputError(
                f"tuning.keep has 'optimizer', but the base's is {base_optimizer} and this one is {optimizer}. "
                "Leave one of the two out."
            )
    if "best_score" in keep:
        if recipe.training.watched_metrics() != base_recipe.training.watched_metrics():
            raise InputError("tuning.keep has 'best_score', but the base's run watched other metrics. Leave it out.")
        if recipe.is_hardening or base_recipe.is_hardening:
            raise InputError(
                "tuning.keep has 'best_score', but a hardening's scores are under an attack of its own. Leave it out."
            )
