"""An attentional recurrent encoder-decoder with input feeding (Luong et al., 2015)."""

from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.families.recurrent.layers import (
    BidirectionalEncoder,
    BilinearMemory,
    CellState,
    ContextCombination,
    StackedCells,
)
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.encoder_decoder import EncoderDecoder, Sides, add_language
from tolmach.ml.nn.network import AutoregressiveNetwork

if TYPE_CHECKING:
    from tolmach.ml.families.recurrent.settings import RecurrentSettings

PaddedOutputs = list[tuple[Tensor, SequenceBatch]]  # each encoder's states, [batch, length, width], with its field


class RecurrentDecoder(nn.Module):
    """The weights of the decoder. `RecurrentDecoding` takes its steps."""

    def __init__(self, settings: "RecurrentSettings", embedding_width: int, num_sources: int) -> None:
        super().__init__()
        width, num_layers = resolved_value(settings.width), resolved_value(settings.num_decoder_layers)
        self.width = width
        self.attention_alpha = settings.attention_alpha
        self.input_feeding = settings.input_feeding and num_sources > 0
        self.keys = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(num_sources))
        self.bridge = nn.Linear(num_sources * width, num_layers * width) if num_sources else None
        first_input_width = embedding_width + width if self.input_feeding else embedding_width
        input_widths = [first_input_width, *[width] * (num_layers - 1)]
        self.cells = StackedCells(settings.cell, [(input_width, width) for input_width in input_widths])
        gate_alpha = settings.gate_alpha if settings.combine == "gate" else None
        self.combination = ContextCombination(width, num_sources, gate_alpha)
        self.narrowing = nn.Linear(width, embedding_width)  # so that the embeddings can be the output projection
        self.dropout = Dropout(resolved_value(settings.dropout))

    def read(self, encoded: PaddedOutputs) -> list[BilinearMemory]:
        """Return each encoder's output with its attention keys."""
        return [
            BilinearMemory.of(keys(states), states, field)
            for keys, (states, field) in zip(self.keys, encoded, strict=True)
        ]

    def initial_states(self, sources: list[BilinearMemory], batch_size: int) -> list[CellState]:
        """Return each layer's first state, from the mean of each encoder's states. A language model's is zero."""
        if self.bridge is None:
            outputs = self.narrowing.weight.new_zeros(batch_size, len(self.cells) * self.width)
        else:
            outputs = self.bridge(torch.cat([source.mean() for source in sources], dim=1)).tanh()
        return self.cells.initial_states(outputs.split(self.width, dim=1))


class Recurrent(EncoderDecoder, AutoregressiveNetwork):
    """A recurrent network with any number of encoders. With none, it is a language model."""

    def __init__(self, settings: "RecurrentSettings", vocabulary_size: int, sides: Sides | None = None) -> None:
        width, dropout = resolved_value(settings.width), resolved_value(settings.dropout)
        embedding_width = settings.embedding_width or width
        super().__init__(vocabulary_size, embedding_width, settings.tie_embeddings, sides or Sides())
        self.embedding_scale = embedding_width**0.5
        self.add_encoders(
            lambda: BidirectionalEncoder(
                settings.cell, embedding_width, width, resolved_value(settings.num_encoder_layers), dropout
            )
        )
        self.decoder = RecurrentDecoder(settings, embedding_width, self.num_encoders)
        for module in self.modules():
            if isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=0.4 / self.embedding_scale)

    def forward(self, source: SequenceBatch, prefix: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        decoding = self.start_decoding(source, source_embeddings)
        steps = [decoding.advance(embeddings) for embeddings in self._inputs_by_step(source, prefix)]
        states = prefix.layout.pack(torch.cat(steps, dim=1))  # [target tokens, width]
        return cast(Tensor, self.decoder.narrowing(states))  # [target tokens, embedding width]

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        states, _ = self._run_encoders(source, source_embeddings)[0]
        return states

    def cross_attention(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        decoding = self.start_decoding(source)
        by_step = []
        for embeddings in self._inputs_by_step(source, prefix):
            decoding.advance(embeddings)
            by_step.append(decoding.attention_weights)
        # There is one layer of attention, with one head.
        by_field = [torch.cat(steps, dim=1)[:, None] for steps in zip(*by_step, strict=True)]
        return source.join_field_attention(by_field)[None]

    def start_decoding(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> "RecurrentDecoding":
        return RecurrentDecoding(self, source, self.decoder.read(self._run_encoders(source, source_embeddings)))

    def _run_encoders(self, source: SequenceBatch, source_embeddings: Tensor | None) -> PaddedOutputs:
        fields = self.embedded_fields(source, source_embeddings)
        return [
            (encoder(embeddings * self.embedding_scale, field.sentences), field.sentences)
            for encoder, (field, embeddings) in zip(self.encoders, fields, strict=True)
        ]

    def _inputs_by_step(self, source: SequenceBatch, prefix: SequenceBatch) -> tuple[Tensor, ...]:
        """Return the decoder's input for each position of the prefix: [batch, 1, embedding width]."""
        embeddings = self.decoder.dropout(self.embedded_prefix(source, prefix) * self.embedding_scale)
        return tuple(embeddings.split(1, dim=1))


class RecurrentDecoding:
    """A recurrent network's `Decoding`. Training takes the same steps, with one beam that follows the reference."""

    def __init__(self, network: Recurrent, source: SequenceBatch, sources: list[BilinearMemory]) -> None:
        self._network = network
        self._sources = sources
        self._language_vectors = network.language_vectors(source)
        self._num_sentences, self._num_beams = len(source.ids), 1
        self._states = network.decoder.initial_states(sources, self._num_sentences)
        self._last_output = torch.zeros_like(self._states[0][0])  # [sentences * beams, width], for input feeding
        self.attention_weights: list[Tensor] = []  # of the last step, on each source: [sentences, beams, source]

    def advance(self, embeddings: Tensor) -> Tensor:
        """Take one step on embeddings of [sentences, beams, embedding width]. Return [sentences, beams, width]."""
        decoder = self._network.decoder
        inputs = embeddings.flatten(0, 1)
        if decoder.input_feeding:
            inputs = torch.cat([inputs, self._last_output], dim=1)
        self._states = decoder.cells.step(inputs, self._states, decoder.dropout)
        # A sentence's beams pose as its queries, so they share one copy of each source.
        queries = self._states[-1][0].view(*embeddings.shape[:2], -1)
        self.attention_weights = [source.weights(queries, decoder.attention_alpha) for source in self._sources]
        contexts = [
            weights @ source.values for weights, source in zip(self.attention_weights, self._sources, strict=True)
        ]
        output: Tensor = decoder.dropout(decoder.combination(queries, contexts))
        self._last_output = output.flatten(0, 1)
        return output

    def step(self, tokens: Tensor) -> Tensor:
        network = self._network
        embeddings = add_language(network.target_embedding(tokens), self._language_vectors)
        output = self.advance(embeddings * network.embedding_scale)
        self.states: Tensor = network.decoder.narrowing(output)
        return network.logits(self.states)

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        rows = (sentences[:, None] * self._num_beams + parents).flatten()
        self._states = [tuple(part[rows] for part in state) for state in self._states]
        self._last_output = self._last_output[rows]
        if len(sentences) < self._num_sentences:
            self._sources = [source.select(sentences) for source in self._sources]
            if self._language_vectors is not None:
                self._language_vectors = self._language_vectors[sentences]
        self._num_sentences, self._num_beams = parents.shape
