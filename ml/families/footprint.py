"""The memory that a job needs for its model alone, known without building it. Batches come on top of that."""

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.families.config import ModelSettings
from tolmach.ml.families.images.config import PixelCnnSettings, WolfSettings
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.recipe import TrainingRecipe, TrainRecipe
from tolmach.ml.training.optimization.settings import Muon, state_copies

BYTES_PER_VALUE = 4  # weights and their state are in full precision, whatever the arithmetic is in


def bytes_per_parameter(recipe: TrainingRecipe | ImageRecipe) -> int:
    if recipe.kind == "tune" and (recipe.tuning.lora or recipe.tuning.freeze):  # most may have no state
        return BYTES_PER_VALUE
    training = recipe.training
    copies = 2 + state_copies(training.optimizer or Muon()) + (training.moving_average is not None)
    return copies * BYTES_PER_VALUE


def parameters(recipe: TrainRecipe | ImageRecipe) -> int:
    """Those of its large matrices, and of an automatic size the least, so that nothing is refused that would fit."""
    if isinstance(recipe, ImageRecipe):
        model = recipe.model
        return _of_wolf(model) if isinstance(model, WolfSettings) else _of_pixelcnn(model)
    text = recipe.model.filled("micro")
    return _of_recurrent(text) if text.recurrent else _of_transformer(text) + _of_flow(text)


def _layer(width: int, inner: int, attentions: int) -> int:
    return width * (4 * attentions * width + 2 * inner)


def _of_transformer(model: ModelSettings) -> int:
    width, inner = resolved_value(model.width), resolved_value(model.feed_forward_width)
    encoders = (model.num_encoder_layers or 0) * _layer(width, inner, 1)
    return encoders + resolved_value(model.num_decoder_layers) * _layer(width, inner, 1 + model.translates)


def _of_flow(model: ModelSettings) -> int:
    if (flow := model.flow) is None:
        return 0
    posterior = resolved_value(flow.num_posterior_layers) * _layer(
        resolved_value(model.width), resolved_value(model.feed_forward_width), 2
    )
    coupling = _layer(resolved_value(flow.coupling_width), resolved_value(flow.coupling_feed_forward_width), 2)
    return posterior + (sum(2 + 12 * steps for steps in flow.steps) - 4 * flow.steps[-1]) * coupling


def _of_recurrent(model: ModelSettings) -> int:
    width, gates = resolved_value(model.width), 4 if model.cell == "lstm" else 3
    embedding = model.embedding_width or width

    def stack(layers: int, inputs: int, state: int) -> int:  # `state` is that of one direction
        return gates * width * (inputs + (layers - 1) * width + layers * state) if layers else 0

    fed = width * (model.translates and model.input_feeding)
    decoder = stack(resolved_value(model.num_decoder_layers), embedding + fed, width)
    return stack(model.num_encoder_layers or 0, embedding, width // 2) + decoder


def _of_wolf(model: WolfSettings) -> int:
    return sum(
        4 * level.steps * level.groups * level.hidden_channels * (level.hidden_channels + model.code.width)
        for level in model.levels
    )


def _of_pixelcnn(model: PixelCnnSettings) -> int:
    return 8 * model.num_layers * model.width**2
