"""The layers with which agents and discriminators read a sentence.

Their attributes' names are the names of stored weights.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from tolmach.ml.attacks.agents.settings import AgentMethod
from tolmach.ml.attacks.neighbours import TYPO

WINDOW_SIZE = 3  # an agent sees the token that it is at, and one on each side

_TYPICAL_STEPS = 16  # of an episode, to bring counts of steps near 1


class CompactEmbedding(nn.Module):
    """Embeddings for the tokens of one side of one corpus, which are a small part of a large vocabulary.

    Row 0 is shared by all other tokens, and row 1 belongs to `TYPO`.
    """

    places: Tensor  # [vocabulary + 1], each token's row in the table. `TYPO` is -1, so its row comes last.

    def __init__(self, places: Tensor, width: int) -> None:
        super().__init__()
        self.register_buffer("places", places)
        self.table = nn.Embedding(int(places.max()) + 1, width)

    @classmethod
    @torch.no_grad()
    def from_model(cls, model_embeddings: Tensor, tokens: Sequence[int], width: int) -> "CompactEmbedding":
        """Return embeddings for these tokens that start as the first principal components of a model's."""
        places = torch.zeros(len(model_embeddings) + 1, dtype=torch.long)
        places[[TYPO, *tokens]] = torch.arange(1, len(tokens) + 2)
        embedding = cls(places, width)
        vectors = model_embeddings[list(tokens)].float().cpu()  # [tokens, model width]
        centred = vectors - vectors.mean(0)
        components = centred @ torch.linalg.svd(centred, full_matrices=False).Vh[:width].T  # [tokens, at most width]
        embedding.table.weight[2:, : components.size(1)] = components / components.std().clamp(min=1e-12)
        embedding.table.weight.mul_(0.3)
        return embedding

    def forward(self, sentences: Sequence[Sequence[int]]) -> Tensor:
        """Pad the sentences' ids and embed them, as [batch, length, width]."""
        ids = pad_sequence([torch.tensor(ids) for ids in sentences], batch_first=True)
        vectors: Tensor = self.table(self.places[ids.to(self.places.device)])
        return vectors


class SentenceEncoder(nn.Module):
    """A bidirectional GRU whose states are averaged into one vector for each sentence."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(input_width, width, batch_first=True, bidirectional=True)

    def forward(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        """Encode padded sentences, [batch, length, input width], as [batch, 2 * width]."""
        packed = pack_padded_sequence(vectors, list(lengths), batch_first=True, enforce_sorted=False)
        states, counts = pad_packed_sequence(self.gru(packed)[0], batch_first=True)  # zero on padding
        return states.sum(1) / counts.to(states)[:, None]


class StateEncoder(nn.Module):
    """An agent's view of its state: the whole sentence, the window around its token, and how far it has come."""

    def __init__(self, input_width: int, method: AgentMethod, dropout: float = 0) -> None:
        super().__init__()
        self.ordered = method.window == "ordered"
        self.reader = SentenceEncoder(input_width, method.width)
        self.of_window = nn.Linear(input_width * (WINDOW_SIZE if self.ordered else 1), method.width)
        self.of_context = nn.Linear(2 * method.width, method.width, bias=False)
        self.of_progress = nn.Linear(3, method.width, bias=False)
        self.finish = nn.Sequential(nn.LayerNorm(method.width), nn.Dropout(dropout))

    def forward(self, context: Tensor, window: Tensor, progress: Tensor) -> Tensor:
        """Return the features of each state, [states, width].

        `context` is its sentence as `reader` has encoded it, `window` is [states, WINDOW_SIZE, input width], and
        `progress` has a row of `progress_features` for each state.
        """
        window = window.flatten(1) if self.ordered else window.sum(1)
        features: Tensor = self.finish(self.of_window(window) + self.of_context(context) + self.of_progress(progress))
        return features


def progress_features(step: int, num_steps: int, edits: float) -> list[float]:
    """Return an episode's steps taken, its steps left and its edit rate, each scaled to about 1.

    Without them, a critic could know neither how much reward for surviving is left nor how much harm is done.
    """
    return [step / _TYPICAL_STEPS, (num_steps - step) / _TYPICAL_STEPS, 4 * edits / num_steps]
