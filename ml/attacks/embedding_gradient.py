"""How wrong a model is about the reference, and which way each source embedding would make it more so.

The measure is J = sum of log(1 - p) over the reference's tokens (Michel et al., 2019). Unlike the training loss, it
gains nothing from making one token that is wrong already still less likely. Under entmax it has no gradient where
p is 0 or 1, which is nearly everywhere, so there the measure is the model's loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.nn.network import TranslationNetwork
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.fenchel_young import loss_on_labels

_MAX_LOGITS = 2**23  # at once


@dataclass(frozen=True)
class EmbeddingGradient:
    network: TranslationNetwork  # in evaluation mode whenever this is used

    def rows(self) -> Tensor:
        return self.network.source_embedding_matrix().detach()

    @torch.no_grad()
    def values(self, pairs: Sequence[IdPair]) -> list[float]:
        projection = self.network.projection()
        found: dict[int, float] = {}
        for group in _groups(pairs, _MAX_LOGITS // len(projection)):
            batch = to_device(PairBatch.of([pairs[n] for n in group]), projection.device)
            found.update(zip(group, self._wrongness(batch, None, projection).tolist(), strict=True))
        return [found[n] for n in range(len(pairs))]

    @torch.enable_grad()
    def gradients(self, pairs: Sequence[IdPair], shifts: Sequence[Tensor] | None = None) -> list[Tensor]:
        """Each [source, width], at the embeddings plus `shifts`. No parameter's own gradient is touched."""
        rows, projection = self.rows(), self.network.projection().detach()
        found: dict[int, Tensor] = {}
        for group in _groups(pairs, _MAX_LOGITS // len(projection)):
            batch = to_device(PairBatch.of([pairs[n] for n in group]), rows.device)
            # Of the vectors that were looked up: the table's would merge repeated tokens and tied uses.
            embeddings = rows[batch.source.ids]  # [batch, source, width]
            if shifts is not None:
                embeddings += torch.nn.utils.rnn.pad_sequence([shifts[n] for n in group], batch_first=True)
            total = self._wrongness(batch, embeddings.requires_grad_(), projection).sum()
            (gradient,) = torch.autograd.grad(total, embeddings)
            found |= {n: own[: len(pairs[n][0])] for n, own in zip(group, gradient, strict=True)}
        return [found[n] for n in range(len(pairs))]

    def _wrongness(self, batch: PairBatch, embeddings: Tensor | None, projection: Tensor) -> Tensor:
        logits = self.network(batch.source, batch.prefix, embeddings) @ projection.T  # [target tokens, vocabulary]
        if (alpha := self.network.output.alpha) > 1:
            return batch.prefix.layout.unpack(loss_on_labels(logits.float(), batch.labels, alpha)).sum(1)
        return batch.prefix.layout.unpack(log_complement(logits.float(), batch.labels)).sum(1)  # [batch]


def log_complement(logits: Tensor, labels: Tensor) -> Tensor:
    """log(1 - p) of each row's label, from the other logits, so that it is finite even where p rounds to 1."""
    others = logits.scatter(1, labels[:, None], -torch.inf).logsumexp(1)
    return torch.nn.functional.logsigmoid(others - logits.gather(1, labels[:, None]).squeeze(1))


def _groups(pairs: Sequence[IdPair], max_tokens: int) -> list[list[int]]:
    """Of similar length."""
    groups: list[list[int]] = []
    for n in sorted(range(len(pairs)), key=lambda n: max(map(len, pairs[n]))):
        if not groups or (len(groups[-1]) + 1) * max(map(len, pairs[n])) > max_tokens:
            groups.append([])
        groups[-1].append(n)
    return groups
