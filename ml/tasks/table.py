"""Every kind of recipe."""

from collections.abc import Callable
from typing import Annotated, cast, get_args

from pydantic import BeforeValidator, TypeAdapter, ValidationInfo

from tolmach.ml.core.settings import by_kind
from tolmach.ml.tasks.attack.recipe import AttackRecipe
from tolmach.ml.tasks.evaluate.recipe import EvaluateRecipe
from tolmach.ml.tasks.import_model.recipe import ImportRecipe
from tolmach.ml.tasks.sweep.recipe import SweepRecipe
from tolmach.ml.tasks.train.images.recipe import ImageRecipe, is_for_images
from tolmach.ml.tasks.train.recipe import TrainRecipe
from tolmach.ml.tasks.translate.recipe import TranslateRecipe
from tolmach.ml.tasks.tune.recipe import TuneRecipe

_OfKind = TrainRecipe | TuneRecipe | AttackRecipe | EvaluateRecipe | TranslateRecipe | SweepRecipe | ImportRecipe
Recipe = _OfKind | ImageRecipe


def _choose(value: object, info: ValidationInfo) -> object:
    """A recipe for images shares its kind with another, and is told by its model's family."""
    if isinstance(value, ImageRecipe) or is_for_images(value):
        return ImageRecipe.model_validate(value)
    return _by_kind(value, info)


_by_kind = cast(Callable[[object, ValidationInfo], object], by_kind(*get_args(_OfKind)).func)
AnyRecipe = Annotated[Recipe, BeforeValidator(_choose)]  # for a field

RECIPE: TypeAdapter[Recipe] = TypeAdapter(AnyRecipe)
