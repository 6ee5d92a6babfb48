"""What our own families have in common: embeddings, and an encoder for each source field."""

from abc import ABC
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import FieldBatch, SequenceBatch
from tolmach.ml.data.tokenizers.special_ids import LANGUAGES
from tolmach.ml.nn.network import TextNetwork


@dataclass(frozen=True)
class Sides:
    """What a network reads and writes, if not one text of one vocabulary."""

    target_size: int | None = None  # of a vocabulary of its own
    num_encoders: int = 1  # none for a language model
    language_embeddings: bool = False


class EncoderDecoder(TextNetwork, ABC):
    def __init__(self, vocabulary_size: int, width: int, tied: bool, sides: Sides) -> None:
        super().__init__()
        self.num_encoders, target_size = sides.num_encoders, sides.target_size or vocabulary_size
        shared = (tied and sides.target_size is None) or not sides.num_encoders
        self.source_embedding = nn.Embedding(vocabulary_size if sides.num_encoders else target_size, width)
        self.target_embedding = self.source_embedding if shared else nn.Embedding(target_size, width)
        self.output_embedding = self.target_embedding if tied else nn.Embedding(target_size, width)
        # Zeros, so that a model that is made multilingual by tuning starts as it was.
        self.language_embedding = (
            nn.Parameter(torch.zeros(len(LANGUAGES), width)) if sides.language_embeddings else None
        )

    def add_encoders(self, make: Callable[[], nn.Module]) -> None:
        """The first has the name `encoder`, however many there are."""
        self.encoders = [make() for _ in range(self.num_encoders)]
        if self.encoders:
            self.encoder, self.field_encoders = self.encoders[0], nn.ModuleList(self.encoders[1:])

    def projection(self) -> Tensor:
        return self.output_embedding.weight

    def source_embedding_matrix(self) -> Tensor:
        return self.source_embedding.weight

    def target_embedding_matrix(self) -> Tensor:
        return self.target_embedding.weight

    def logits(self, states: Tensor) -> Tensor:
        return states @ self.output_embedding.weight.T  # [..., vocabulary]

    def embedded_fields(self, source: SequenceBatch, embeddings: Tensor | None) -> list[tuple[FieldBatch, Tensor]]:
        """For each encoder, its field and that field's embeddings, [batch, length, width]."""
        if not self.num_encoders:
            return []
        if embeddings is None:
            embeddings = self.look_up(self.source_embedding, source.ids)
        embeddings = add_language(embeddings, self.language_vectors(source))
        return [(field, field.take(embeddings)) for field in source.fields(self.num_encoders)]

    def embedded_prefix(self, source: SequenceBatch, prefix: SequenceBatch) -> Tensor:
        return add_language(self.look_up(self.target_embedding, prefix.ids), self.language_vectors(source))

    def language_vectors(self, source: SequenceBatch) -> Tensor | None:
        """[batch, 1, width]."""
        if self.language_embedding is None:
            return None
        return nn.functional.embedding(source.languages[:, None], self.language_embedding)

    def look_up(self, table: nn.Embedding, ids: Tensor) -> Tensor:
        # A tied matrix gets a dense gradient from the loss anyway. On a CPU, adding a batch's few rows to that
        # is much cheaper than building a second one.
        sparse = table is self.output_embedding and ids.device.type == "cpu"
        return nn.functional.embedding(ids, table.weight, sparse=sparse)


def add_language(embeddings: Tensor, vectors: Tensor | None) -> Tensor:
    return embeddings if vectors is None else embeddings + vectors
