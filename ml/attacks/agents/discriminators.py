"""The networks that tell changed sources from real ones: one for text, and one for embeddings.

Each also reads the reference, but the two sides barely meet in it, so it does not vouch for the meaning. Their
attributes' names are the names of stored weights.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tolmach.ml.attacks.agents.encoders import CompactEmbedding, SentenceEncoder
from tolmach.ml.attacks.agents.rephraser import States
from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.nn.network import TextNetwork

CLEAN, PERTURBED = range(2)  # the classes of `TextDiscriminator`


class _TokenEncoder(nn.Module):
    """Embeds the ids of one side, and encodes each sentence as a vector of twice the width."""

    def __init__(self, embedding: CompactEmbedding, width: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.reader = SentenceEncoder(embedding.table.embedding_dim, width)

    def forward(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        encoded: Tensor = self.reader(self.embedding(sentences), [len(ids) for ids in sentences])
        return encoded


class TextDiscriminator(nn.Module):
    """The attacker's opponent, which classifies a source as `CLEAN` or `PERTURBED`."""

    def __init__(
        self, source_embedding: CompactEmbedding, target_embedding: CompactEmbedding, width: int, dropout: float
    ) -> None:
        super().__init__()
        self.read_source = _TokenEncoder(source_embedding, width)
        self.read_reference = _TokenEncoder(target_embedding, width)
        self.judge = nn.Sequential(nn.LayerNorm(4 * width), nn.Dropout(dropout), nn.Linear(4 * width, 2))

    def forward(self, sources: Sequence[Sequence[int]], references: Tensor) -> Tensor:
        """Return the logits of the two classes, [batch, 2].

        The references come encoded by `read_reference`, because they stay the same throughout an episode.
        """
        logits: Tensor = self.judge(torch.cat([self.read_source(sources), references], dim=1))
        return logits


class EmbeddingDiscriminator(nn.Module):
    """The rephraser's opponent, which scores how real a source's embeddings look beside its reference."""

    def __init__(self, model_width: int, width: int, dropout: float) -> None:
        super().__init__()
        self.judge = nn.Sequential(
            nn.Linear(3 * model_width, width), nn.GELU(), nn.Dropout(dropout), nn.Linear(width, 1)
        )

    def forward(self, sources: Tensor, references: Tensor) -> Tensor:
        """Return the log-odds that each source is real, [batch], from `pool_sources` and `pool_references`."""
        logits: Tensor = self.judge(torch.cat([sources, references, sources * references], dim=1))
        return logits.squeeze(1)


def pool_sources(network: TextNetwork, states: States) -> Tensor:
    """Encode the shifted sources with the victim's own encoder, and return one vector for each, [batch, width]."""
    source = SequenceBatch.of(states.ids, states.offsets.device)
    is_token = ~source.padding[:, :, None]  # [batch, source, 1]
    encoded = network.source_states(source, states.embeddings())  # [batch, source, width]
    return _normalize((encoded * is_token).sum(1))


@torch.no_grad()
def pool_references(target_embeddings: Tensor, references: Sequence[list[int]]) -> Tensor:
    """Return the normalised mean of each reference's embeddings in the victim, [batch, width]."""
    return _normalize(torch.stack([target_embeddings[ids].mean(0) for ids in references]))


def contrast_ratio(real_logits: Tensor, shifted_logits: Tensor) -> float:
    """Return the mean of p(real source) / (p(real source) + p(shifted source)). At 0.5 they cannot be told apart."""
    log_ratios = nn.functional.logsigmoid(real_logits) - nn.functional.logsigmoid(shifted_logits)
    return float(log_ratios.sigmoid().mean())


def _normalize(pooled: Tensor) -> Tensor:
    return nn.functional.rms_norm(pooled, pooled.shape[1:])  # models differ widely in scale
