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
from tolmach.ml.nn.source_attention import EncoderOutputs
from tolmach.ml.nn.stacks import DecoderMemory, TransformerDecoder, TransformerEncoder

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


def initialize_weights(network: nn.Module, width: int) -> None:
    """Draw the linear layers and embeddings at about half their usual size.

    A short run gets further from there, by 0.7 BLEU on Multi30k's validation set.
    """
    for module in network.modules():
        if isinstance(module, nn.Linear):
            nn.init.xavier_uniform_(module.weight, gain=0.5)
            nn.init.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            nn.init.normal_(module.weight, std=0.4 * width**-0.5)


class Transformer(EncoderDecoder, AutoregressiveNetwork):
    """A Transformer with any number of encoders. With none, it is a language model."""

    def __init__(
        self,
        settings: "TransformerSettings",
        vocabulary_size: int,
        activation_checkpointing: bool = False,
        sides: Sides | None = None,
    ) -> None:
        shape = replace(
            layer_shape(settings),
            attention_alpha=settings.attention_alpha,
            combine=settings.combine,
            gate_alpha=settings.gate_alpha,
        )
        super().__init__(vocabulary_size, shape.width, settings.tie_embeddings, sides or Sides())
        self.shape = shape
        self.add_encoders(
            lambda: TransformerEncoder(shape, resolved_value(settings.num_encoder_layers), activation_checkpointing)
        )
        num_decoder_layers = resolved_value(settings.num_decoder_layers)
        self.decoder = TransformerDecoder(shape, num_decoder_layers, self.num_encoders, activation_checkpointing)
        initialize_weights(self, shape.width)

    def forward(self, source: SequenceBatch, prefix: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        memory = self.encode(source, source_embeddings)
        states: Tensor = self.decoder(self.embedded_prefix(source, prefix), prefix.layout, memory)
        return states

    def encode(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> DecoderMemory:
        """Run the encoders, and return their output as the keys and values of each decoder layer."""
        return self.decoder.read(self._run_encoders(source, source_embeddings))

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        states, first_field = self._run_encoders(source, source_embeddings)[0]
        return first_field.layout.unpack(states)

    def cross_attention(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        by_layer = self.decoder.cross_attention_weights(
            self.embedded_prefix(source, prefix), prefix.layout, self.encode(source)
        )
        return torch.stack([source.join_field_attention(by_field) for by_field in by_layer])

    def start_decoding(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> "CachedDecoding":
        return CachedDecoding(self, source, self.encode(source, source_embeddings))

    def ctranslate2_spec(self, tokenizer: "Tokenizer") -> Any:
        from tolmach.ml.families.transformer.conversion import transformer_spec

        return transformer_spec(self, tokenizer)

    def _run_encoders(self, source: SequenceBatch, source_embeddings: Tensor | None) -> EncoderOutputs:
        fields = self.embedded_fields(source, source_embeddings)
        return [
            (encoder(embeddings, field.sentences), field.sentences)
            for encoder, (field, embeddings) in zip(self.encoders, fields, strict=True)
        ]


class CachedDecoding:
    """A `Decoding` that keeps each layer's keys and values of the earlier steps."""

    def __init__(self, network: Transformer, source: SequenceBatch, memory: DecoderMemory) -> None:
        self._network = network
        self._memory = memory
        self._language_vectors = network.language_vectors(source)
        self._num_sentences, self._num_beams = len(source.ids), 1
        # Each layer's cache is [sentences * beams, heads, steps, head width], with no steps yet.
        num_heads = network.shape.num_heads
        empty = network.projection().new_empty(self._num_sentences, num_heads, 0, network.shape.width // num_heads)
        self._caches = [KeyValues(empty, empty) for _ in memory]

    def step(self, tokens: Tensor) -> Tensor:
        embeddings = add_language(self._network.target_embedding(tokens), self._language_vectors)
        self.states = self._network.decoder.step(embeddings, self._memory, self._caches)
        return self._network.logits(self.states)

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        rows = (sentences[:, None] * self._num_beams + parents).flatten()
        self._caches = [cache.select(rows) for cache in self._caches]
        if len(sentences) < self._num_sentences:
            self._memory = [[source.select(sentences) for source in sources] for sources in self._memory]
            if self._language_vectors is not None:
                self._language_vectors = self._language_vectors[sentences]
        self._num_sentences, self._num_beams = parents.shape
