"""Every kind of recipe."""

from typing import Annotated, get_args

from pydantic import TypeAdapter

from tolmach.ml.recipes.attack import AttackRecipe
from tolmach.ml.recipes.base import by_kind
from tolmach.ml.recipes.evaluation import EvaluateRecipe
from tolmach.ml.recipes.importing import ImportRecipe
from tolmach.ml.recipes.recipe import TrainRecipe, TuneRecipe
from tolmach.ml.recipes.sweep import SweepRecipe
from tolmach.ml.recipes.translation import TranslateRecipe

Recipe = TrainRecipe | TuneRecipe | AttackRecipe | EvaluateRecipe | TranslateRecipe | SweepRecipe | ImportRecipe
AnyRecipe = Annotated[Recipe, by_kind(*get_args(Recipe))]  # for a field

RECIPE: TypeAdapter[Recipe] = TypeAdapter(AnyRecipe)
