"""The model that a resolved recipe describes."""

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.families.images.config import WolfSettings
from tolmach.ml.families.images.model import ImageModel
from tolmach.ml.families.images.pixelcnn import PixelCnn
from tolmach.ml.families.images.wolf import Wolf
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.training.checkpoints.checkpoint import WEIGHTS, Checkpoint
from tolmach.ml.training.checkpoints.weights import load_weights


def build_image_model(recipe: ImageRecipe) -> ImageModel:
    if isinstance(recipe.model, WolfSettings):
        return Wolf(recipe.model, resolved_value(recipe.data.shape), len(resolved_value(recipe.data.labels)))
    return PixelCnn(recipe.model, resolved_value(recipe.data.shape))


def load_image_model(checkpoint: Checkpoint) -> ImageModel:
    """On the CPU, in evaluation mode."""
    model = build_image_model(checkpoint.image_recipe())
    load_weights(model, checkpoint.verified(WEIGHTS))
    return model.eval()
