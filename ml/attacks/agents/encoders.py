"""How agents and discriminators read a sentence."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from tolmach.ml.attacks.agents.settings import AgentMethod

_TYPICAL_STEPS = 16


class KnownEmbedding(nn.Module):
    """Rows for the tokens of one side of one corpus, a small part of a large vocabulary. Others share a row."""

    places: Tensor  # [vocabulary + 1] each token's row. The last is that of `TYPO`, which is -1.

    def __init__(self, places: Tensor, width: int) -> None:
        super().__init__()
        self.register_buffer("places", places)
        self.table = nn.Embedding(int(places.max()) + 1, width)

    @classmethod
    @torch.no_grad()
    def like(cls, rows: Tensor, known: Sequence[int], width: int) -> "KnownEmbedding":
        """It starts from a model's `rows`: their principal components, or as many of them as fit."""
        places = torch.zeros(len(rows) + 1, dtype=torch.long)
        places[[-1, *known]] = torch.arange(1, len(known) + 2)
        embedding, theirs = cls(places, width), rows[list(known)].float().cpu()
        theirs = theirs - theirs.mean(0)
        components = theirs @ torch.linalg.svd(theirs, full_matrices=False).Vh[:width].T  # [known, at most width]
        embedding.table.weight[2:, : components.size(1)] = components / components.std().clamp(min=1e-12)
        embedding.table.weight.mul_(0.3)
        return embedding

    def forward(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        ids = pad_sequence([torch.tensor(ids) for ids in sentences], batch_first=True)
        vectors: Tensor = self.table(self.places[ids.to(self.places.device)])  # [batch, length, width]
        return vectors


class Reader(nn.Module):
    """The mean state of a bidirectional GRU, over real tokens."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(input_width, width, batch_first=True, bidirectional=True)

    def forward(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        packed = pack_padded_sequence(vectors, list(lengths), batch_first=True, enforce_sorted=False)
        states, counts = pad_packed_sequence(self.gru(packed)[0], batch_first=True)  # zero on padding
        return states.sum(1) / counts.to(states)[:, None]  # [batch, 2 * width]


class Features(nn.Module):
    """An agent's view of its state: the sentence, the three tokens around its place, and how far it has come."""

    def __init__(self, input_width: int, method: AgentMethod, dropout: float = 0) -> None:
        super().__init__()
        self.ordered = method.window == "ordered"
        self.reader = Reader(input_width, method.width)
        self.of_window = nn.Linear(input_width * (3 if self.ordered else 1), method.width)
        self.of_context = nn.Linear(2 * method.width, method.width, bias=False)
        self.of_progress = nn.Linear(3, method.width, bias=False)
        self.finish = nn.Sequential(nn.LayerNorm(method.width), nn.Dropout(dropout))

    def forward(self, context: Tensor, window: Tensor, progress: Tensor) -> Tensor:
        """From the reader's `context`; a window of [states, 3, input width]; and rows of `progress_at`."""
        window = window.flatten(1) if self.ordered else window.sum(1)
        features: Tensor = self.finish(self.of_window(window) + self.of_context(context) + self.of_progress(progress))
        return features  # [states, width]


def progress_at(step: int, steps: int, edits: float) -> list[float]:
    """Without it, a critic could know neither how much reward for surviving is left nor how much harm is done."""
    return [step / _TYPICAL_STEPS, (steps - step) / _TYPICAL_STEPS, 4 * edits / steps]
