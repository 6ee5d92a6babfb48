"""The Transformer (Vaswani et al., 2017), with normalisation before or after each block."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.nn.attention import KeyValues
from tolmach.ml.nn.blocks import LayerShape
from tolmach.ml.nn.encoder_decoder import EncoderDecoder, Sides, add_language
from tolmach.ml.nn.network import AutoregressiveNetwork
from tolmach.ml.nn.source_attention import Encoded
from tolmach.ml.nn.stacks import Decoder, Encoder, Memory

if TYPE_CHECKING:  # a network needs only torch, so that it can be measured on any machine
    from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
    from tolmach.ml.families.transformer.settings import TransformerLayerSettings, TransformerSettings


def layer_shape(settings: "TransformerLayerSettings") -> LayerShape:
    """Return the shape of the layers that these filled settings describe, with softmax attention and one source."""
    dropout = resolved_value(settings.dropout)
    return LayerShape(
        width=resolved_value(settings.width),
        num_heads=resolved_value(settings.num_heads),
        feed_forward_width=resolved_value(settings.feed_forward_width),
        dropout=dropout,
        inner_dropout=dropout if settings.inner_dropout is None else settings.inner_dropout,
        pre_norm=settings.norm == "pre",
    )


def initialize(network: nn.Module, width: int) -> None:
    """About half of the usual sizes, from which a short run gets further."""
    for module in network.modules():
        if isinstance(module, nn.Linear):
            nn.init.xavier_uniform_(module.weight, gain=0.5)
            nn.init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=0.4 * width**-0.5)


class Transformer(EncoderDecoder, AutoregressiveNetwork):
    def __init__(
        self, settings: "TransformerSettings", vocabulary_size: int, recompute: bool = False, sides: Sides | None = None
    ) -> None:
        shape = replace(
            layer_shape(settings),
            attention_alpha=settings.attention_alpha,
            combine=settings.combine,
            gate_alpha=settings.gate_alpha,
        )
        super().__init__(vocabulary_size, shape.width, settings.tie_embeddings, sides or Sides())
        self.shape = shape
        self.add_encoders(lambda: Encoder(shape, resolved_value(settings.num_encoder_layers), recompute))
        self.decoder = Decoder(shape, resolved_value(settings.num_decoder_layers), self.num_encoders, recompute)
        initialize(self, shape.width)

    def encode(self, source: SequenceBatch, embeddings: Tensor | None = None) -> Memory:
        return self.decoder.read(self._encoded(source, embeddings))

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        states, text = self._encoded(source, source_embeddings)[0]
        return text.layout.unpack(states)

    def forward(self, source: SequenceBatch, prefix: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        """The state after each real token of `prefix`: [target tokens, width].

        They are not projected to logits here, because the loss does that a few rows at a time.
        """
        memory = self.encode(source, source_embeddings)
        states: Tensor = self.decoder(self.embedded_prefix(source, prefix), prefix.layout, memory)
        return states

    def cross_attention(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        layers = self.decoder.source_weights(self.embedded_prefix(source, prefix), prefix.layout, self.encode(source))
        return torch.stack([source.join_field_attention(weights) for weights in layers])

    def start_decoding(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> "CachedDecoding":
        return CachedDecoding(self, source, self.encode(source, source_embeddings))

    def ctranslate2_spec(self, tokenizer: "Tokenizer") -> Any:
        from tolmach.ml.families.transformer.conversion import transformer_spec

        return transformer_spec(self, tokenizer)

    def _encoded(self, source: SequenceBatch, embeddings: Tensor | None) -> Encoded:
        fields = zip(self.encoders, self.embedded_fields(source, embeddings), strict=True)
        return [(encoder(own, field.sentences), field.sentences) for encoder, (field, own) in fields]


class CachedDecoding:
    """A `search.beam.Decoding` that keeps the keys and values of earlier steps."""

    def __init__(self, model: Transformer, source: SequenceBatch, memory: Memory) -> None:
        self._model, self._memory, self._languages = model, memory, model.language_vectors(source)
        self._sentences, self._beams = len(source.ids), 1
        # Each layer's past is [sentences * beams, heads, steps, head width], with no steps yet.
        heads = model.shape.num_heads
        nothing = model.projection().new_empty(self._sentences, heads, 0, model.shape.width // heads)
        self._pasts = [KeyValues(nothing, nothing) for _ in memory]

    def step(self, tokens: Tensor) -> Tensor:
        embeddings = add_language(self._model.target_embedding(tokens), self._languages)
        return self._model.logits(self._model.decoder.step(embeddings, self._memory, self._pasts))

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        rows = (sentences[:, None] * self._beams + parents).flatten()
        self._pasts = [past.select(rows) for past in self._pasts]
        if len(sentences) < self._sentences:
            self._memory = [[source.select(sentences) for source in layer] for layer in self._memory]
            self._languages = None if self._languages is None else self._languages[sentences]
        self._sentences, self._beams = parents.shape
