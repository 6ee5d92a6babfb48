"""The adversarial loss of a model on a pair, and its gradient with respect to the source's embeddings.

The adversarial loss is the sum of log(1 - p) over the reference's tokens (Michel et al., 2019), and an attack tries
to raise it. Unlike the training loss, it gains nothing from making a token that is wrong already still less likely.
Under entmax it has no gradient where p is 0 or 1, which is nearly everywhere, so there we use the model's own loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tolmach.ml.data.batches.pairs import PairBatch
from tolmach.ml.data.tokenizers.tokenizer import IdPair
from tolmach.ml.nn.network import AutoregressiveNetwork
from tolmach.ml.training.micro_batches import to_device
from tolmach.ml.training.objectives.fenchel_young import loss_on_labels

_MAX_LOGITS_PER_BATCH = 2**23


@dataclass(frozen=True)
class EmbeddingGradient:
    """Computes the adversarial loss and its gradient, without touching the network's own gradients."""

    network: AutoregressiveNetwork  # which must be in evaluation mode

    def source_embeddings(self) -> Tensor:
        """Return the network's source embeddings as they are now, [vocabulary, width]."""
        return self.network.source_embedding_matrix().detach()

    @torch.no_grad()
    def losses(self, pairs: Sequence[IdPair]) -> list[float]:
        """Return the adversarial loss of each pair. The higher it is, the less likely the model finds the reference."""
        projection = self.network.projection()
        losses: dict[int, float] = {}
        for indices in _batches_by_length(pairs, _MAX_LOGITS_PER_BATCH // len(projection)):
            batch = to_device(PairBatch.of([pairs[n] for n in indices]), projection.device)
            losses.update(zip(indices, self._batch_losses(batch, None, projection).tolist(), strict=True))
        return [losses[n] for n in range(len(pairs))]

    @torch.enable_grad()
    def gradients(self, pairs: Sequence[IdPair], shifts: Sequence[Tensor] | None = None) -> list[Tensor]:
        """Return the gradient of each pair's adversarial loss at each source position, [source, width].

        It is taken at the source's embeddings plus any `shifts`, which have the same shapes.
        """
        embedding_matrix = self.source_embeddings()
        projection = self.network.projection().detach()
        gradients: dict[int, Tensor] = {}
        for indices in _batches_by_length(pairs, _MAX_LOGITS_PER_BATCH // len(projection)):
            batch = to_device(PairBatch.of([pairs[n] for n in indices]), embedding_matrix.device)
            # The gradient of the matrix itself would merge repeated tokens, and the uses of a tied matrix.
            embeddings = embedding_matrix[batch.source.ids]  # [batch, source, width]
            if shifts is not None:
                embeddings += pad_sequence([shifts[n] for n in indices], batch_first=True)
            loss = self._batch_losses(batch, embeddings.requires_grad_(), projection).sum()
            (padded_gradients,) = torch.autograd.grad(loss, embeddings)
            for n, padded in zip(indices, padded_gradients, strict=True):
                source, _ = pairs[n]
                gradients[n] = padded[: len(source)]
        return [gradients[n] for n in range(len(pairs))]

    def _batch_losses(self, batch: PairBatch, embeddings: Tensor | None, projection: Tensor) -> Tensor:
        """Return each sentence's adversarial loss, [batch]. Any `embeddings` stand in for the source's own."""
        states = self.network(batch.source, batch.prefix, embeddings)  # [target tokens, width]
        logits = (states @ projection.T).float()  # [target tokens, vocabulary]
        alpha = self.network.output.alpha
        losses = loss_on_labels(logits, batch.labels, alpha) if alpha > 1 else log_complement(logits, batch.labels)
        return batch.prefix.layout.unpack(losses).sum(1)


def log_complement(logits: Tensor, labels: Tensor) -> Tensor:
    """Return log(1 - p) of each row's label. It comes from the other logits, so it is finite where p rounds to 1."""
    wrong_log_mass = logits.scatter(1, labels[:, None], -torch.inf).logsumexp(1)
    label_logits = logits.gather(1, labels[:, None]).squeeze(1)
    return torch.nn.functional.logsigmoid(wrong_log_mass - label_logits)


def _batches_by_length(pairs: Sequence[IdPair], max_tokens: int) -> list[list[int]]:
    """Group the pairs' indices into batches of similar length, each with at most `max_tokens` when padded."""
    lengths = [max(len(source), len(target)) for source, target in pairs]
    batches: list[list[int]] = []
    for n in sorted(range(len(pairs)), key=lengths.__getitem__):
        if not batches or (len(batches[-1]) + 1) * lengths[n] > max_tokens:
            batches.append([])
        batches[-1].append(n)
    return batches
