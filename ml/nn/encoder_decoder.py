"""The base of the networks that Tolmach trains from scratch: their embeddings, and an encoder for each source field."""

from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import FieldBatch, SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.nn.packing import PackedLinear


@dataclass(frozen=True)
class Sides:
    """What a network reads and writes. The default is one text on each side, in a joint vocabulary."""

    target_size: int | None = None  # of the target's vocabulary, if it has one of its own
    num_encoders: int = 1  # 0 for a language model
    language_embeddings: bool = False  # whether a vector for the language is added at every position


class EncoderDecoder(TextNetwork, ABC):
    """A network with source, target and output embeddings, which may all be one matrix. A subclass adds the layers."""

    def __init__(self, vocabulary_size: int, width: int, tie_embeddings: bool, sides: Sides) -> None:
        super().__init__()
        self.num_encoders = sides.num_encoders
        target_size = sides.target_size or vocabulary_size
        reads_source = sides.num_encoders > 0
        shares_source = (tie_embeddings and sides.target_size is None) or not reads_source
        self.source_embedding = nn.Embedding(vocabulary_size if reads_source else target_size, width)
        self.target_embedding = self.source_embedding if shares_source else nn.Embedding(target_size, width)
        self.output_embedding = self.target_embedding if tie_embeddings else nn.Embedding(target_size, width)
        self._packed_output: PackedLinear | None = None
        # Zeros, so that a model that is made multilingual by tuning starts as it was.
        self.language_embedding = (
            nn.Parameter(torch.zeros(len(LANGUAGES), width)) if sides.language_embeddings else None
        )

    def add_encoders(self, create_encoder: Callable[[], nn.Module]) -> None:
        """Create the list `encoders`. The weights of the first are named `encoder`, however many there are."""
        self.encoders = [create_encoder() for _ in range(self.num_encoders)]
        if self.encoders:
            self.encoder = self.encoders[0]
            self.field_encoders = nn.ModuleList(self.encoders[1:])

    def projection(self) -> Tensor:
        return self.output_embedding.weight

    def source_embedding_matrix(self) -> Tensor:
        return self.source_embedding.weight

    def target_embedding_matrix(self) -> Tensor:
        return self.target_embedding.weight

    def logits(self, states: Tensor) -> Tensor:
        """Project the decoder's states, [..., width], to [..., vocabulary]."""
        if self._packed_output is not None:
            return self._packed_output.forward(states)
        return states @ self.output_embedding.weight.T

    def pack(self, dtype: torch.dtype) -> None:
        super().pack(dtype)
        self._packed_output = PackedLinear(self.output_embedding.weight, None, dtype)

    def embedded_fields(self, source: SequenceBatch, embeddings: Tensor | None) -> list[tuple[FieldBatch, Tensor]]:
        """Return each encoder's field of the source, with that field's embeddings: [batch, length, width].

        `embeddings`, if given, are those of the whole source, and are used in place of looking its ids up.
        """
        if not self.num_encoders:
            return []
        if embeddings is None:
            embeddings = self.look_up(self.source_embedding, source.ids)
        embeddings = add_language(embeddings, self.language_vectors(source))
        return [(field, field.take(embeddings)) for field in source.fields(self.num_encoders)]

    def embedded_prefix(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        """Return the embeddings of the decoder's input, with any language vectors: [batch, target, width]."""
        return add_language(self.look_up(self.target_embedding, prefix.ids), self.language_vectors(source))

    def language_vectors(self, source: SequenceBatch) -> Tensor | None:
        """Return the vector of each sentence's language, [batch, 1, width], if the network has such vectors."""
        if self.language_embedding is None:
            return None
        return nn.functional.embedding(source.languages[:, None], self.language_embedding)

    def look_up(self, table: nn.Embedding, ids: Tensor) -> Tensor:
        """Return the ids' embeddings, with a sparse gradient wherever that is cheaper."""
        # A tied matrix gets a dense gradient from the loss anyway. On a CPU, adding a batch's few rows to that
        # is much cheaper than building a second one.
        sparse = table is self.output_embedding and ids.device.type == "cpu"
        return nn.functional.embedding(ids, table.weight, sparse=sparse)


def add_language(embeddings: Tensor, language_vectors: Tensor | None) -> Tensor:
    """Return the embeddings with each sentence's language vector added at every position, if there are any."""
    return embeddings if language_vectors is None else embeddings + language_vectors
