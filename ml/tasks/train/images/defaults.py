"""The automatic choices of a recipe for images."""

import math
from typing import Literal

from tolmach.ml.core.settings import with_defaults
from tolmach.ml.tasks.train.defaults import optimization, rhythm
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.training.optimization.settings import Muon
from tolmach.ml.training.settings import Precision


def resolve(recipe: ImageRecipe, images: int, device: Literal["cpu", "cuda"], precision: Precision) -> ImageRecipe:
    """`images` is how many it trains on. A resolved recipe comes back unchanged."""
    training, resources = (
        with_defaults(recipe.training, optimizer=Muon(), selection_metric="bits_per_dim"),
        recipe.resources,
    )
    training = optimization(training, 256, 1, training.warmup_updates or 100)  # the rate of the usual Transformer
    if training.precision == "auto":
        training = training.model_copy(update={"precision": "fp32" if recipe.family.needs_float32 else precision})
    per_update = training.batch_images * training.accumulation * resources.processes * resources.nodes
    return recipe.model_copy(
        update={
            "training": rhythm(training, math.ceil(images / per_update)),
            "checkpoints": with_defaults(recipe.checkpoints, average_best=False),
            "resources": resources.model_copy(
                update={"device": device if resources.device == "auto" else resources.device}
            ),
        }
    )
