"""How much memory the parts of a served model take. What a search needs only while it runs is not counted."""

from itertools import chain
from typing import TYPE_CHECKING

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer

if TYPE_CHECKING:
    from torch import nn

# The tables are in another library's memory. SentencePiece's were measured at 16 times their file, and T5's at 21.
_TOKENIZER_BYTES_PER_STORED = 20


def network_bytes(network: "nn.Module") -> int:
    """Return the size of its weights and buffers. Tied ones count once."""
    storages = (tensor.untyped_storage() for tensor in chain(network.parameters(), network.buffers()))
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def tokenizer_bytes(tokenizer: Tokenizer) -> int:
    return _TOKENIZER_BYTES_PER_STORED * len(tokenizer.model)
