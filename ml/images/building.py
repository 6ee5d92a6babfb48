"""The model that a resolved recipe describes."""

from tolmach.ml.checkpoints.folder import WEIGHTS, Checkpoint
from tolmach.ml.checkpoints.weights import load_weights
from tolmach.ml.images.model import ImageModel
from tolmach.ml.images.pixelcnn import PixelCnn
from tolmach.ml.images.wolf import Wolf
from tolmach.ml.recipes.automatic import resolved
from tolmach.ml.recipes.image_models import WolfSettings
from tolmach.ml.recipes.images import ImageRecipe


def build_image_model(recipe: ImageRecipe) -> ImageModel:
    if isinstance(recipe.model, WolfSettings):
        return Wolf(recipe.model, resolved(recipe.data.shape), len(resolved(recipe.data.labels)))
    return PixelCnn(recipe.model, resolved(recipe.data.shape))


def load_image_model(checkpoint: Checkpoint) -> ImageModel:
    """On the CPU, in evaluation mode."""
    model = build_image_model(checkpoint.image_recipe())
    load_weights(model, checkpoint.verified(WEIGHTS))
    return model.eval()
