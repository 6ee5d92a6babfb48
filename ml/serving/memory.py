"""How much memory the parts of a served model take. What a search needs only while it runs is not counted."""

import sys
from itertools import chain
from typing import TYPE_CHECKING

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

if TYPE_CHECKING:
    from torch import nn

# The tables are in another library's memory. SentencePiece's were measured at 16 times their file, and T5's at 21.
_TOKENIZER_BYTES_PER_STORED = 20
_ALIGNMENT = 16  # of Python's allocator


def network_bytes(network: "nn.Module") -> int:
    """Return the size of its weights and buffers. Tied ones count once."""
    storages = (tensor.untyped_storage() for tensor in chain(network.parameters(), network.buffers()))
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def tokenizer_bytes(tokenizer: Tokenizer) -> int:
    return _TOKENIZER_BYTES_PER_STORED * len(tokenizer.model)


def container_bytes(*containers: object) -> int:
    """Return the size of dicts and sets with all that they hold. What is shared counts once."""
    total, seen, pending = 0, set[int](), list(containers)
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        total += -(-sys.getsizeof(value) // _ALIGNMENT) * _ALIGNMENT
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, set):
            pending += value
    return total
