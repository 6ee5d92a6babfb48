"""Writing a network as a CTranslate2 model. The network itself says how its weights map to CTranslate2's."""

import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
from ctranslate2.specs.common_spec import LinearSpec
from ctranslate2.specs.model_spec import visit_spec
from torch import Tensor

from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.nn.network import TextNetwork

Precision = Literal["int8", "float16", "float32"]

# CPUs without VNNI add pairs of 8-bit products in 16 bits, and clip the sum. With weights of up to 127 that
# happens often enough to cost half a BLEU point; 2 * 255 * 64 always fits.
_LARGEST_WEIGHT = 64
_BYTES_PER_PIECE = 200  # in CTranslate2's vocabulary and in the engine's, as measured


def convert(
    network: TextNetwork,
    tokenizer: Tokenizer,
    folder: Path,
    precision: Precision,
    shortlist: Shortlist | None = None,
) -> int:
    """Write the network into the folder as a CTranslate2 model. Return the bytes that it takes once it is loaded."""
    spec = network.ctranslate2_spec(tokenizer)
    if precision == "int8":  # the embeddings are only looked up, so CTranslate2 may quantise those as it loads
        visit_spec(spec, _quantize_linear_weight)
    spec.validate()
    spec.optimize(quantization=None)  # stores equal tensors once
    spec.save(str(folder))
    if shortlist:
        (folder / "vmap.txt").write_bytes(_vocabulary_map(shortlist, tokenizer).encode())
    return _weight_bytes(spec, precision) + _BYTES_PER_PIECE * len(tokenizer)


def _weight_bytes(spec: Any, precision: Precision) -> int:
    """Return the memory of the loaded weights. Under int8, only the matrices are quantised."""
    float_bytes = 2 if precision == "float16" else 4
    total = 0
    for name, variable in spec.variables().items():
        if isinstance(variable, str):  # the name of an equal variable
            continue
        is_quantized = precision == "int8" and name.endswith("/weight")
        total += math.prod(variable.shape) * (1 if is_quantized else float_bytes)
    return total


def _vocabulary_map(shortlist: Shortlist, tokenizer: Tokenizer) -> str:
    """Return the shortlist as CTranslate2's `vmap.txt`, in which a line lists the target pieces of one source piece."""
    # A placeholder token stays, because it is listed only under itself.
    banned_ids = set(tokenizer.banned_ids) - set(tokenizer.placeholder_ids)
    # The format has no escapes, so it cannot name a piece that holds one of its separators.
    pieces = {
        token: piece
        for token, piece in enumerate(tokenizer.pieces)
        if token not in banned_ids and set(piece).isdisjoint(" \t\n\r")
    }
    lines = []
    for source, targets in shortlist.by_source(len(tokenizer)).items():
        if source in pieces:
            target_pieces = [pieces[target] for target in sorted(targets) if target in pieces]
            lines.append(f"{pieces[source]}\t{' '.join(target_pieces)}\n")
    return "".join(lines)


def _quantize_linear_weight(spec: Any, path: str, value: Any) -> None:
    """Replace a variable by 8-bit integers and a scale for each row, if it is the matrix of a linear layer."""
    if isinstance(spec, LinearSpec) and path.endswith("/weight"):
        matrix = value.detach().numpy() if isinstance(value, Tensor) else value
        largest = np.abs(matrix).max(axis=1)  # [outputs]
        spec.weight_scale = _LARGEST_WEIGHT / np.where(largest > 0, largest, 1)
        spec.weight = np.rint(matrix * spec.weight_scale[:, None]).astype(np.int8)
