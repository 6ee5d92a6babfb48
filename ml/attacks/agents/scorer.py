"""The rephraser's discriminator: how real a matrix of embeddings looks as a source of its reference."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.rephraser import States
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.nn.network import TextNetwork


class Scorer(nn.Module):
    def __init__(self, model_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.judge = nn.Sequential(
            nn.Linear(3 * model_width, width), nn.GELU(), nn.Dropout(dropout), nn.Linear(width, 1)
        )

    def forward(self, sources: Tensor, references: Tensor) -> Tensor:
        """From `pooled_sources` and `pooled_references`, the log-odds that each is real: [batch]."""
        logits: Tensor = self.judge(torch.cat([sources, references, sources * references], dim=1))
        return logits.squeeze(1)


def pooled_sources(network: TextNetwork, states: States) -> Tensor:
    """By the model's own encoder."""
    source = SequenceBatch.of(states.ids, states.moves.device)
    real = ~source.padding[:, :, None]  # [batch, source, 1]
    return _standard((network.source_states(source, states.embeddings()) * real).sum(1))


@torch.no_grad()
def pooled_references(target_embedding_matrix: Tensor, references: Sequence[list[int]]) -> Tensor:
    return _standard(torch.stack([target_embedding_matrix[ids].mean(0) for ids in references]))


def contrast_ratio(of_real: Tensor, of_shifted: Tensor) -> float:
    """The mean of s(X) / (s(X) + s(X')), from log-odds."""
    return float((nn.functional.logsigmoid(of_real) - nn.functional.logsigmoid(of_shifted)).sigmoid().mean())


def _standard(pooled: Tensor) -> Tensor:
    return nn.functional.rms_norm(pooled, pooled.shape[1:])  # models differ widely in scale
