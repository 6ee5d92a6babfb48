"""The families `recurrent` and `recurrent_lm`."""

from typing import TYPE_CHECKING, TypeVar

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.family import TextFamily
from tolmach.ml.families.recurrent.settings import RecurrentLayerSettings, RecurrentLmSettings, RecurrentSettings
from tolmach.ml.families.transformer.size import preset_operations

if TYPE_CHECKING:
    from tolmach.ml.nn.encoder_decoder import Sides
    from tolmach.ml.nn.network import TextNetwork

LayerSettingsT = TypeVar("LayerSettingsT", bound=RecurrentLayerSettings)


class _RecurrentLayerFamily(TextFamily[LayerSettingsT]):
    """What holds for any model of recurrent layers."""

    trains_in_float16_on_cpu = False
    gains_from_bfloat16_on_cpu = False  # each new length of a batch would need a new kernel

    def operations_per_token(self, settings: LayerSettingsT, vocabulary_size: int) -> float:
        """Return those of the Transformer's preset of the same name, for which the sizing rules were measured."""
        return sum(preset_operations(resolved_value(settings.preset), vocabulary_size))


class RecurrentFamily(_RecurrentLayerFamily[RecurrentSettings]):
    """The recurrent encoder-decoder with attention."""

    settings_class = RecurrentSettings
    differentiable = True

    def create_network(
        self, settings: RecurrentSettings, tokenizer: Tokenizer, sides: "Sides", activation_checkpointing: bool
    ) -> "TextNetwork":
        from tolmach.ml.families.recurrent.network import Recurrent

        return Recurrent(settings, len(tokenizer), sides)

    def count_parameters(self, settings: RecurrentSettings) -> int:
        width = resolved_value(settings.width)
        embedding_width = settings.embedding_width or width
        decoder_input_width = embedding_width + width if settings.input_feeding else embedding_width
        encoder = _stack_weights(settings, resolved_value(settings.num_encoder_layers), embedding_width, width // 2)
        decoder = _stack_weights(settings, resolved_value(settings.num_decoder_layers), decoder_input_width, width)
        return encoder + decoder


class RecurrentLmFamily(_RecurrentLayerFamily[RecurrentLmSettings]):
    """The recurrent decoder alone, as a language model."""

    settings_class = RecurrentLmSettings
    translates = False

    def create_network(
        self, settings: RecurrentLmSettings, tokenizer: Tokenizer, sides: "Sides", activation_checkpointing: bool
    ) -> "TextNetwork":
        return RECURRENT.create_network(settings.without_encoder(), tokenizer, sides, activation_checkpointing)

    def count_parameters(self, settings: RecurrentLmSettings) -> int:
        width = resolved_value(settings.width)
        return _stack_weights(
            settings, resolved_value(settings.num_decoder_layers), settings.embedding_width or width, width
        )


def _stack_weights(settings: RecurrentLayerSettings, num_layers: int, input_width: int, state_width: int) -> int:
    """Return the number of weights in a stack of recurrent layers. `state_width` is that of one direction."""
    width = resolved_value(settings.width)
    num_gates = 4 if settings.cell == "lstm" else 3
    inputs_of_all_layers = input_width + (num_layers - 1) * width
    return num_gates * width * (inputs_of_all_layers + num_layers * state_width)


RECURRENT = RecurrentFamily()
RECURRENT_LM = RecurrentLmFamily()
