"""The parts of a recurrent model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.mapping import probabilities

State = tuple[Tensor, ...]  # of one layer: its output, and an LSTM's cell. Each is [rows, width].


class Runs(nn.ModuleList):
    """Layers that each read whole sentences, [batch, length, width], from the left."""

    def __init__(self, cell: str, sizes: list[tuple[int, int]]) -> None:
        super().__init__((nn.LSTM if cell == "lstm" else nn.GRU)(*own, batch_first=True) for own in sizes)

    def train(self, mode: bool = True) -> Self:
        """They have no dropout of their own, and cuDNN gives no gradient in evaluation mode."""
        return super().train(True)


class Encoder(nn.Module):
    """Bidirectional. Each sentence is turned round by hand, because packed sequences have no fast kernel on a CPU."""

    def __init__(self, cell: str, embedding_width: int, width: int, num_layers: int, dropout: float) -> None:
        super().__init__()
        sizes = [(width if n else embedding_width, width // 2) for n in range(num_layers)]
        self.rightward, self.leftward = Runs(cell, sizes), Runs(cell, sizes)
        self.dropout = Dropout(dropout)

    def forward(self, embeddings: Tensor, field: SequenceBatch) -> Tensor:
        """[batch, length, width]."""
        steps = torch.arange(field.layout.length, device=embeddings.device)
        mirror = ((~field.padding).sum(1, keepdim=True) - 1 - steps).where(~field.padding, steps)[:, :, None]
        states = embeddings
        for rightward, leftward in zip(self.rightward, self.leftward, strict=True):
            states = self.dropout(states)
            turned = leftward(states.take_along_dim(mirror, dim=1))[0]
            states = torch.cat([rightward(states)[0], turned.take_along_dim(mirror, dim=1)], dim=2)
        return states


@dataclass(frozen=True)
class Source:
    """One encoder's output, for bilinear attention (Luong et al., 2015)."""

    keys: Tensor  # [batch, width, source]
    values: Tensor  # [batch, source, width]
    hidden: Tensor  # [batch, 1, source], -inf on padding and otherwise 0

    @classmethod
    def of(cls, keys: Tensor, states: Tensor, field: SequenceBatch) -> "Source":
        hidden = torch.zeros_like(field.ids, dtype=states.dtype).masked_fill(field.padding, -torch.inf)
        return cls(keys.mT, states, hidden[:, None, :])

    def mean(self) -> Tensor:
        """[batch, width], of the real tokens."""
        return (self.hidden.softmax(2) @ self.values).squeeze(1)

    def select(self, sentences: Tensor) -> "Source":
        return Source(self.keys[sentences], self.values[sentences], self.hidden[sentences])

    def weights(self, states: Tensor, alpha: float) -> Tensor:
        """[batch, queries, width] gives [batch, queries, source]."""
        return probabilities(torch.baddbmm(self.hidden, states, self.keys), alpha).to(self.values.dtype)


class ContextCombination(nn.Module):
    """The decoder's state and its contexts become one state: all through one layer, or each context through its own
    and then mixed by a gate (Peters and Martins, 2019)."""

    def __init__(self, width: int, num_contexts: int, gate_alpha: float | None) -> None:
        super().__init__()
        gated = gate_alpha is not None and num_contexts > 1
        sizes = [2 * width] * num_contexts if gated else [(1 + num_contexts) * width]
        self.layers = nn.ModuleList(nn.Linear(size, width) for size in sizes)
        self.gate = nn.Linear((1 + num_contexts) * width, num_contexts) if gated else None
        self.gate_alpha = gate_alpha or 1

    def forward(self, states: Tensor, contexts: list[Tensor]) -> Tensor:
        everything = torch.cat([states, *contexts], dim=-1)
        if self.gate is None:
            return cast(Tensor, self.layers[0](everything).tanh())
        each = [layer(torch.cat([states, own], dim=-1)) for layer, own in zip(self.layers, contexts, strict=True)]
        shares = probabilities(self.gate(everything), self.gate_alpha)  # [..., contexts]
        return (torch.stack(each, dim=-2).tanh() * shares[..., None]).sum(-2).to(states.dtype)


class Cells(nn.ModuleList):
    """Layers that take one step at a time."""

    def __init__(self, cell: str, sizes: list[tuple[int, int]]) -> None:
        super().__init__((nn.LSTMCell if cell == "lstm" else nn.GRUCell)(*own) for own in sizes)
        self.lstm = cell == "lstm"

    def first(self, outputs: Sequence[Tensor]) -> list[State]:
        """From each layer's output."""
        return [(own, torch.zeros_like(own)) if self.lstm else (own,) for own in outputs]

    def step(self, inputs: Tensor, states: list[State], between: nn.Module) -> list[State]:
        found: list[State] = []
        for cell, state in zip(self, states, strict=True):
            inputs = between(found[-1][0]) if found else inputs
            found.append(cell(inputs, state) if self.lstm else (cell(inputs, state[0]),))
        return found
