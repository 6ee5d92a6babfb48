"""The parts of a recurrent model: its encoder, its attention, and the cells of its decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import torch
from torch import Tensor, nn

from tolmach.ml.data.batches.sequences import SequenceBatch
from tolmach.ml.nn.dropout import Dropout
from tolmach.ml.nn.mapping import probabilities

CellState = tuple[Tensor, ...]  # of one layer: its output, and for an LSTM its memory cell. Each is [rows, width].


class SequenceLayers(nn.ModuleList):
    """Recurrent layers that each read whole sentences, [batch, length, width], from the left."""

    def __init__(self, cell: str, sizes: list[tuple[int, int]]) -> None:
        """`sizes` has each layer's input width and state width."""
        layer_class = nn.LSTM if cell == "lstm" else nn.GRU
        super().__init__(layer_class(input_width, width, batch_first=True) for input_width, width in sizes)

    def train(self, mode: bool = True) -> Self:
        """Stay in training mode: the layers have no dropout, and cuDNN gives no gradient in evaluation mode."""
        return super().train(True)


class BidirectionalEncoder(nn.Module):
    """An encoder whose layers each read the sentence in both directions, with half the width for each."""

    def __init__(self, cell: str, embedding_width: int, width: int, num_layers: int, dropout: float) -> None:
        super().__init__()
        input_widths = [embedding_width, *[width] * (num_layers - 1)]
        sizes = [(input_width, width // 2) for input_width in input_widths]
        self.rightward = SequenceLayers(cell, sizes)
        self.leftward = SequenceLayers(cell, sizes)
        self.dropout = Dropout(dropout)

    def forward(self, embeddings: Tensor, field: SequenceBatch) -> Tensor:
        """Return the states of one field of the source: [batch, length, width]."""
        # Each sentence is reversed by indexing, because packed sequences have no fast kernel on a CPU.
        is_real = ~field.padding
        positions = torch.arange(field.layout.length, device=embeddings.device)
        last_positions = is_real.sum(1, keepdim=True) - 1
        reversal = (last_positions - positions).where(is_real, positions)[:, :, None]  # padding stays where it is
        states = embeddings
        for rightward, leftward in zip(self.rightward, self.leftward, strict=True):
            states = self.dropout(states)
            from_right, _ = leftward(states.take_along_dim(reversal, dim=1))
            from_left, _ = rightward(states)
            states = torch.cat([from_left, from_right.take_along_dim(reversal, dim=1)], dim=2)
        return states


@dataclass(frozen=True)
class BilinearMemory:
    """One encoder's output, ready for bilinear attention (Luong et al., 2015)."""

    keys: Tensor  # [batch, width, source]
    values: Tensor  # [batch, source, width]
    bias: Tensor  # [batch, 1, source], -inf on padding and otherwise 0

    @classmethod
    def of(cls, keys: Tensor, states: Tensor, field: SequenceBatch) -> "BilinearMemory":
        """Return the memory of an encoder's states and their projections as keys, both [batch, source, width]."""
        bias = torch.zeros_like(field.ids, dtype=states.dtype).masked_fill(field.padding, -torch.inf)
        return cls(keys.mT, states, bias[:, None, :])

    def mean(self) -> Tensor:
        """Return the mean state of each sentence's real tokens: [batch, width]."""
        return (self.bias.softmax(2) @ self.values).squeeze(1)

    def select(self, sentences: Tensor) -> "BilinearMemory":
        """Return the memory of these sentences of the batch."""
        return BilinearMemory(self.keys[sentences], self.values[sentences], self.bias[sentences])

    def weights(self, queries: Tensor, alpha: float) -> Tensor:
        """Return the attention weights, [batch, queries, source], of queries of [batch, queries, width]."""
        return probabilities(torch.baddbmm(self.bias, queries, self.keys), alpha).to(self.values.dtype)


class ContextCombination(nn.Module):
    """Makes one output state of the decoder's state and its attention contexts.

    Without a gate, all go through one layer together. With a gate, each context goes through a layer of its own, and
    the gate mixes the results (Peters and Martins, 2019).
    """

    def __init__(self, width: int, num_contexts: int, gate_alpha: float | None) -> None:
        """There is a gate if `gate_alpha` is given and there are several contexts."""
        super().__init__()
        is_gated = gate_alpha is not None and num_contexts > 1
        joined_width = (1 + num_contexts) * width
        input_widths = [2 * width] * num_contexts if is_gated else [joined_width]
        self.layers = nn.ModuleList(nn.Linear(input_width, width) for input_width in input_widths)
        self.gate = nn.Linear(joined_width, num_contexts) if is_gated else None
        self.gate_alpha = gate_alpha or 1

    def forward(self, states: Tensor, contexts: list[Tensor]) -> Tensor:
        """Combine the state with one context for each encoder, by concatenation or through the gate."""
        joined = torch.cat([states, *contexts], dim=-1)
        if self.gate is None:
            return cast(Tensor, self.layers[0](joined).tanh())
        candidates = [
            layer(torch.cat([states, context], dim=-1)) for layer, context in zip(self.layers, contexts, strict=True)
        ]
        shares = probabilities(self.gate(joined), self.gate_alpha)  # [..., contexts]
        return (torch.stack(candidates, dim=-2).tanh() * shares[..., None]).sum(-2).to(states.dtype)


class StackedCells(nn.ModuleList):
    """Recurrent layers that take one step at a time."""

    def __init__(self, cell: str, sizes: list[tuple[int, int]]) -> None:
        """`sizes` has each layer's input width and state width."""
        cell_class = nn.LSTMCell if cell == "lstm" else nn.GRUCell
        super().__init__(cell_class(input_width, width) for input_width, width in sizes)
        self.is_lstm = cell == "lstm"

    def initial_states(self, outputs: Sequence[Tensor]) -> list[CellState]:
        """Return the states of layers that have these outputs. An LSTM's memory cell starts at zero."""
        return [(output, torch.zeros_like(output)) if self.is_lstm else (output,) for output in outputs]

    def step(self, inputs: Tensor, states: list[CellState], dropout: nn.Module) -> list[CellState]:
        """Return every layer's next state. `dropout` is applied between two layers."""
        next_states: list[CellState] = []
        for cell, state in zip(self, states, strict=True):
            if next_states:
                inputs = dropout(next_states[-1][0])
            next_states.append(cell(inputs, state) if self.is_lstm else (cell(inputs, state[0]),))
        return next_states
