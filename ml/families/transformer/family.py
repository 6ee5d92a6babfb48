"""The families `transformer` and `transformer_lm`."""

from typing import TYPE_CHECKING

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.family import TextFamily
from tolmach.ml.families.transformer.settings import TransformerLmSettings, TransformerSettings
from tolmach.ml.families.transformer.size import layer_weights, preset_operations

if TYPE_CHECKING:
    from tolmach.ml.nn.encoder_decoder import Sides
    from tolmach.ml.nn.network import TextNetwork


class TransformerFamily(TextFamily[TransformerSettings]):
    """The Transformer encoder-decoder, which is the default for translation."""

    settings_class = TransformerSettings
    differentiable = True
    runs_on_ctranslate2 = True
    has_activation_checkpointing = True

    def create_network(
        self, settings: TransformerSettings, tokenizer: Tokenizer, sides: "Sides", activation_checkpointing: bool
    ) -> "TextNetwork":
        from tolmach.ml.families.transformer.network import Transformer

        return Transformer(settings, len(tokenizer), activation_checkpointing, sides)

    def count_parameters(self, settings: TransformerSettings) -> int:
        width, feed_forward_width = resolved_value(settings.width), resolved_value(settings.feed_forward_width)
        encoder = resolved_value(settings.num_encoder_layers) * layer_weights(width, feed_forward_width, 1)
        decoder = resolved_value(settings.num_decoder_layers) * layer_weights(width, feed_forward_width, 2)
        return encoder + decoder

    def operations_per_token(self, settings: TransformerSettings, vocabulary_size: int) -> float:
        return sum(preset_operations(resolved_value(settings.preset), vocabulary_size))


class TransformerLmFamily(TextFamily[TransformerLmSettings]):
    """The Transformer's decoder alone, as a language model."""

    settings_class = TransformerLmSettings
    translates = False
    has_activation_checkpointing = True

    def create_network(
        self, settings: TransformerLmSettings, tokenizer: Tokenizer, sides: "Sides", activation_checkpointing: bool
    ) -> "TextNetwork":
        return TRANSFORMER.create_network(settings.without_encoder(), tokenizer, sides, activation_checkpointing)

    def count_parameters(self, settings: TransformerLmSettings) -> int:
        layer = layer_weights(resolved_value(settings.width), resolved_value(settings.feed_forward_width), 1)
        return resolved_value(settings.num_decoder_layers) * layer

    def operations_per_token(self, settings: TransformerLmSettings, vocabulary_size: int) -> float:
        """Return those of the whole Transformer, for which the rules that choose a size were measured."""
        return sum(preset_operations(resolved_value(settings.preset), vocabulary_size))


TRANSFORMER = TransformerFamily()
TRANSFORMER_LM = TransformerLmFamily()
