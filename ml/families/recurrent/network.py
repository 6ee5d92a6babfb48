"""An attentional recurrent encoder-decoder with input feeding (Luong et al., 2015)."""

from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor, nn

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.families.recurrent.layers import Cells, ContextCombination, Encoder, Source, State
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.encoder_decoder import EncoderDecoder, Sides, add_language
from tolmach.ml.nn.network import AutoregressiveNetwork

if TYPE_CHECKING:
    from tolmach.ml.families.recurrent.settings import RecurrentSettings

Encoded = list[tuple[Tensor, SequenceBatch]]  # each encoder's states, [batch, length, width], with its field


class Decoder(nn.Module):
    def __init__(self, settings: "RecurrentSettings", embedding_width: int, num_sources: int) -> None:
        super().__init__()
        self.width, depth = resolved_value(settings.width), resolved_value(settings.num_decoder_layers)
        width, self.attention_alpha = self.width, settings.attention_alpha
        self.input_feeding = settings.input_feeding and num_sources > 0
        self.keys = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(num_sources))
        self.bridge = nn.Linear(num_sources * width, depth * width) if num_sources else None
        inputs = [embedding_width + width * self.input_feeding, *[width] * (depth - 1)]
        self.cells = Cells(settings.cell, [(size, width) for size in inputs])
        self.combination = ContextCombination(
            width, num_sources, settings.gate_alpha if settings.combine == "gate" else None
        )
        self.narrowing = nn.Linear(width, embedding_width)
        self.dropout = Dropout(resolved_value(settings.dropout))

    def read(self, encoded: Encoded) -> list[Source]:
        return [
            Source.of(keys(states), states, field) for keys, (states, field) in zip(self.keys, encoded, strict=True)
        ]

    def first_states(self, sources: list[Source], batch: int) -> list[State]:
        """From the mean of each encoder's states."""
        outputs = self.narrowing.weight.new_zeros(batch, len(self.cells) * self.width)
        if self.bridge is not None:
            outputs = self.bridge(torch.cat([source.mean() for source in sources], dim=1)).tanh()
        return self.cells.first(outputs.split(self.width, dim=1))


class Recurrent(EncoderDecoder, AutoregressiveNetwork):
    def __init__(self, settings: "RecurrentSettings", vocabulary_size: int, sides: Sides | None = None) -> None:
        width, dropout = resolved_value(settings.width), resolved_value(settings.dropout)
        narrow = settings.embedding_width or width
        super().__init__(vocabulary_size, narrow, settings.tie_embeddings, sides or Sides())
        self.scale = narrow**0.5
        self.add_encoders(
            lambda: Encoder(settings.cell, narrow, width, resolved_value(settings.num_encoder_layers), dropout)
        )
        self.decoder = Decoder(settings, narrow, self.num_encoders)
        for module in self.modules():
            if isinstance(module, nn.Embedding):
                nn.init.normal_(module.weight, std=0.4 / self.scale)

    def source_states(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        return self._encoded(source, source_embeddings)[0][0]

    def forward(self, source: SequenceBatch, prefix: SequenceBatch, source_embeddings: Tensor | None = None) -> Tensor:
        decoding = self.start_decoding(source, source_embeddings)
        states = torch.cat([decoding.advance(own) for own in self._steps(source, prefix)], dim=1)
        return cast(Tensor, self.decoder.narrowing(prefix.layout.pack(states)))  # [target tokens, embedding width]

    def cross_attention(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        decoding, steps = self.start_decoding(source), []
        for embeddings in self._steps(source, prefix):
            decoding.advance(embeddings)
            steps.append(decoding.weights)
        # It has one layer of attention, with one head.
        return source.join_field_attention([torch.cat(own, dim=1)[:, None] for own in zip(*steps, strict=True)])[None]

    def start_decoding(self, source: SequenceBatch, source_embeddings: Tensor | None = None) -> "RecurrentDecoding":
        return RecurrentDecoding(self, source, self.decoder.read(self._encoded(source, source_embeddings)))

    def _encoded(self, source: SequenceBatch, embeddings: Tensor | None) -> Encoded:
        fields = zip(self.encoders, self.embedded_fields(source, embeddings), strict=True)
        return [(encoder(own * self.scale, field.sentences), field.sentences) for encoder, (field, own) in fields]

    def _steps(self, source: SequenceBatch, prefix: SequenceBatch) -> tuple[Tensor, ...]:
        """Each [batch, 1, embedding width]."""
        return tuple(self.decoder.dropout(self.embedded_prefix(source, prefix) * self.scale).split(1, dim=1))


class RecurrentDecoding:
    """A `search.beam.Decoding`. Training takes the same steps, with one beam that follows the reference."""

    def __init__(self, model: Recurrent, source: SequenceBatch, sources: list[Source]) -> None:
        self._model, self._sources, self._languages = model, sources, model.language_vectors(source)
        self._sentences, self._beams = len(source.ids), 1
        self._states = model.decoder.first_states(sources, self._sentences)
        self._fed = torch.zeros_like(self._states[0][0])  # [sentences * beams, width]
        self.weights: list[Tensor] = []  # of the last step, on each source: [sentences, beams, source]

    def advance(self, embeddings: Tensor) -> Tensor:
        """[sentences, beams, embedding width] gives [sentences, beams, width]."""
        decoder, inputs = self._model.decoder, embeddings.flatten(0, 1)
        if decoder.input_feeding:
            inputs = torch.cat([inputs, self._fed], dim=1)
        self._states = decoder.cells.step(inputs, self._states, decoder.dropout)
        # A sentence's beams pose as its queries, so they share one copy of each source.
        top = self._states[-1][0].view(*embeddings.shape[:2], -1)
        self.weights = [source.weights(top, decoder.attention_alpha) for source in self._sources]
        contexts = [weights @ source.values for weights, source in zip(self.weights, self._sources, strict=True)]
        output: Tensor = decoder.dropout(decoder.combination(top, contexts))
        self._fed = output.flatten(0, 1)
        return output

    def step(self, tokens: Tensor) -> Tensor:
        model = self._model
        output = self.advance(add_language(model.target_embedding(tokens), self._languages) * model.scale)
        return model.logits(model.decoder.narrowing(output))

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        rows = (sentences[:, None] * self._beams + parents).flatten()
        self._states, self._fed = [tuple(part[rows] for part in state) for state in self._states], self._fed[rows]
        if len(sentences) < self._sentences:
            self._sources = [source.select(sentences) for source in self._sources]
            self._languages = None if self._languages is None else self._languages[sentences]
        self._sentences, self._beams = parents.shape
