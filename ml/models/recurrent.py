"""An attentional recurrent encoder-decoder with input feeding (Luong et al., 2015)."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor, nn

from tolmach.ml.models.dropout import Dropout
from tolmach.ml.models.layout import Sentences
from tolmach.ml.models.own_network import OwnNetwork, Sides, add_language
from tolmach.ml.models.recurrent_layers import Cells, Combination, Encoder, Source
from tolmach.ml.recipes.automatic import resolved

if TYPE_CHECKING:
    from tolmach.ml.recipes.model import ModelSettings


class Recurrent(OwnNetwork):
    def __init__(self, settings: "ModelSettings", vocabulary_size: int, sides: Sides | None = None) -> None:
        width, dropout, sides = resolved(settings.width), resolved(settings.dropout), sides or Sides()
        narrow, count, depth = (
            settings.embedding_width or width,
            sides.num_encoders,
            resolved(settings.num_decoder_layers),
        )
        super().__init__(vocabulary_size, narrow, settings.tie_embeddings, sides)
        self.width, self.scale, self.attention_alpha = width, narrow**0.5, settings.attention_alpha
        self.input_feeding = settings.input_feeding and count > 0
        self.encoders = [
            Encoder(settings.cell, narrow, width, resolved(settings.num_encoder_layers), dropout) for _ in range(count)
        ]
        if self.encoders:
            self.encoder, self.field_encoders = self.encoders[0], nn.ModuleList(self.encoders[1:])
        sizes = [(width if n else narrow + width * self.input_feeding, width) for n in range(depth)]
        self.decoder = nn.ModuleDict(
            {
                "keys": nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(count)),
                "bridge": nn.Linear(count * width, depth * width) if count else nn.Identity(),
                "cells": Cells(settings.cell, sizes),
                "combination": Combination(width, count, settings.gate_alpha if settings.combine == "gate" else None),
                "narrowing": nn.Linear(width, narrow),
                "dropout": Dropout(dropout),
            }
        )
        for table in {self.source_embedding: None, self.target_embedding: None, self.output_embedding: None}:
            nn.init.normal_(table.weight, std=0.4 / self.scale)

    def source_states(self, source: Sentences, source_embeddings: Tensor | None = None) -> Tensor:
        return next(self._encoded(source, source_embeddings))[0]

    def forward(self, source: Sentences, prefix: Sentences, source_embeddings: Tensor | None = None) -> Tensor:
        decoding = self.start_decoding(source, source_embeddings)
        states = torch.cat([decoding.advance(own) for own in self._steps(source, prefix)], dim=1)
        return cast(Tensor, self.decoder["narrowing"](prefix.layout.pack(states)))  # [target tokens, embedding width]

    def cross_attention(self, source: Sentences, prefix: Sentences) -> Tensor:
        decoding, steps = self.start_decoding(source), []
        for embeddings in self._steps(source, prefix):
            decoding.advance(embeddings)
            steps.append(decoding.weights)
        # It has one layer of attention, with one head.
        return source.side_by_side([torch.cat(own, dim=1)[:, None] for own in zip(*steps, strict=True)])[None]

    def start_decoding(self, source: Sentences, source_embeddings: Tensor | None = None) -> "RecurrentDecoding":
        sources, means, depth = [], [], len(cast(Cells, self.decoder["cells"]))
        encoded = self._encoded(source, source_embeddings)
        for keys, (states, field) in zip(cast(nn.ModuleList, self.decoder["keys"]), encoded, strict=True):
            real = ~field.padding[:, None, :]  # [batch, 1, source]
            hidden = states.new_zeros(real.shape).masked_fill(~real, -torch.inf)
            sources.append(Source(keys(states).mT, states, hidden))
            means.append(((real / real.sum(2, keepdim=True)).to(states.dtype) @ states).squeeze(1))
        first = self.projection().new_zeros(len(source.ids), depth * self.width)
        if means:
            first = self.decoder["bridge"](torch.cat(means, dim=1)).tanh()
        return RecurrentDecoding(self, sources, first.view(-1, depth, self.width), self.language_vectors(source))

    def _encoded(self, source: Sentences, embeddings: Tensor | None) -> Iterator[tuple[Tensor, Sentences]]:
        for encoder, (field, own) in zip(self.encoders, self.embedded_fields(source, embeddings), strict=True):
            yield encoder(own * self.scale, field.sentences), field.sentences

    def _steps(self, source: Sentences, prefix: Sentences) -> tuple[Tensor, ...]:
        """Each [batch, 1, embedding width]."""
        return cast(Tensor, self.decoder["dropout"](self.embedded_prefix(source, prefix) * self.scale)).split(1, dim=1)


class RecurrentDecoding:
    """A `search.beam.Decoding`. Training takes the same steps, with one beam that follows the reference."""

    def __init__(self, model: Recurrent, sources: list[Source], first: Tensor, languages: Tensor | None) -> None:
        """`first` is what each layer has put out before the first step: [batch, layers, width]."""
        self._model, self._sources, self._languages = model, sources, languages
        self._cells = cast(Cells, model.decoder["cells"])
        self._states = self._cells.first(first.transpose(0, 1))
        self._fed = torch.zeros_like(first[:, 0])  # [sentences * beams, width]
        self._sentences, self._beams = len(first), 1
        self.weights: list[Tensor] = []  # of the last step, on each source: [sentences, beams, source]

    def advance(self, embeddings: Tensor) -> Tensor:
        """[sentences, beams, embedding width] gives [sentences, beams, width]."""
        model, inputs = self._model, embeddings.flatten(0, 1)
        if model.input_feeding:
            inputs = torch.cat([inputs, self._fed], dim=1)
        self._states = self._cells.step(inputs, self._states, model.decoder["dropout"])
        # A sentence's beams pose as its queries, so they share one copy of each source.
        top = self._states[-1][0].view(*embeddings.shape[:2], -1)
        self.weights = [source.weights(top, model.attention_alpha) for source in self._sources]
        contexts = [weights @ source.values for weights, source in zip(self.weights, self._sources, strict=True)]
        output: Tensor = model.decoder["dropout"](model.decoder["combination"](top, contexts))
        self._fed = output.flatten(0, 1)
        return output

    def step(self, tokens: Tensor) -> Tensor:
        model = self._model
        output = self.advance(add_language(model.target_embedding(tokens), self._languages) * model.scale)
        return model.logits(model.decoder["narrowing"](output))

    def select(self, sentences: Tensor, parents: Tensor) -> None:
        rows = (sentences[:, None] * self._beams + parents).flatten()
        self._states, self._fed = [tuple(part[rows] for part in state) for state in self._states], self._fed[rows]
        if len(sentences) < self._sentences:
            self._sources = [source.select(sentences) for source in self._sources]
            self._languages = None if self._languages is None else self._languages[sentences]
        self._sentences, self._beams = parents.shape
