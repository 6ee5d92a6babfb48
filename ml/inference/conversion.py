"""A network as a CTranslate2 model."""

import math
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from ctranslate2.specs import TransformerSpec
from ctranslate2.specs.common_spec import LinearSpec
from ctranslate2.specs.model_spec import visit_spec
from torch import Tensor, nn

from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.huggingface.network import PretrainedNetwork
from tolmach.ml.families.huggingface.tokenizer import PretrainedTokenizer
from tolmach.ml.families.transformer.network import Transformer
from tolmach.ml.nn.layers import DecoderLayer
from tolmach.ml.nn.network import TextNetwork
from tolmach.ml.nn.sources import OneSource
from tolmach.ml.nn.stacks import Stack

Precision = Literal["int8", "float16", "float32"]

# CPUs without VNNI add pairs of 8-bit products in 16 bits, and clip the sum. With weights of up to 127 that
# happens often enough to cost half a BLEU point; 2 * 255 * 64 always fits.
_LARGEST_WEIGHT = 64
_BYTES_PER_PIECE = 200  # in CTranslate2's vocabulary and in the engine's, as measured


def convert(
    model: TextNetwork,
    tokenizer: Tokenizer,
    folder: Path,
    precision: Precision,
    shortlist: Shortlist | None = None,
) -> int:
    """Write the model into the folder. Return the memory that it takes once it is loaded in this precision."""
    if isinstance(model, PretrainedNetwork) and isinstance(tokenizer, PretrainedTokenizer):
        from tolmach.ml.families.huggingface.conversion import specify

        spec = specify(model, tokenizer)
    else:
        spec = _specify(cast(Transformer, model), tokenizer)
    if precision == "int8":  # the embeddings are only looked up, so CTranslate2 may quantise those as it loads
        visit_spec(spec, _quantise)
    spec.validate()
    spec.optimize(quantization=None)  # stores equal tensors once
    spec.save(str(folder))
    if shortlist:
        (folder / "vmap.txt").write_bytes(_vocabulary_map(shortlist, tokenizer).encode())
    return _weight_bytes(spec, precision) + _BYTES_PER_PIECE * len(tokenizer)


def _weight_bytes(spec: Any, precision: Precision) -> int:
    """Under int8, only the matrices of projections and embeddings are quantised."""
    total = 0
    for name, variable in spec.variables().items():
        if not isinstance(variable, str):  # the name of an equal one
            is_quantised = precision == "int8" and name.endswith("/weight")
            total += math.prod(variable.shape) * (1 if is_quantised else 2 if precision == "float16" else 4)
    return total


def _vocabulary_map(shortlist: Shortlist, tokenizer: Tokenizer) -> str:
    """A line for each source piece. The format has no escapes, so it cannot name a piece with its separators."""
    banned = set(tokenizer.banned_ids) - set(tokenizer.placeholder_ids)  # a carrier is listed only under itself
    named = {n: own for n, own in enumerate(tokenizer.pieces) if n not in banned and set(own).isdisjoint(" \t\n\r")}
    return "".join(
        f"{named[source]}\t{' '.join(named[n] for n in sorted(targets) if n in named)}\n"
        for source, targets in shortlist.by_source(len(tokenizer)).items()
        if source in named
    )


def _specify(model: Transformer, tokenizer: Tokenizer) -> Any:
    encoder = cast(Stack, model.encoder)
    depths = len(encoder.layers), len(model.decoder.layers)
    spec = TransformerSpec.from_config(depths, model.shape.num_heads, pre_norm=model.shape.pre_norm)
    _copy(model.source_embedding, spec.encoder.embeddings[0])
    _copy(model.target_embedding, spec.decoder.embeddings)
    _copy(model.output_embedding, spec.decoder.projection)
    _copy_stack(encoder, spec.encoder)
    _copy_stack(model.decoder, spec.decoder)
    spec.register_source_vocabulary(tokenizer.pieces)
    spec.register_target_vocabulary(tokenizer.target_pieces)
    return spec


def _copy_stack(stack: Stack, spec: Any) -> None:
    # Left out, CTranslate2 would use sines and cosines in another order, and translate badly without a word.
    spec.position_encodings.encodings = stack.positions.table.numpy()
    if isinstance(stack.norm, nn.LayerNorm):
        _copy(stack.norm, spec.layer_norm)
    for layer, layer_spec in zip(stack.layers, spec.layer, strict=True):
        _copy_layer(layer, layer_spec)


def _copy_layer(layer: Any, spec: Any) -> None:
    _copy(layer.self_attention.norm, spec.self_attention.layer_norm)
    _copy(layer.self_attention.block.query_key_value, spec.self_attention.linear[0])
    _copy(layer.self_attention.block.output, spec.self_attention.linear[1])
    _copy(layer.feed_forward.norm, spec.ffn.layer_norm)
    _copy(layer.feed_forward.block.expand, spec.ffn.linear_0)
    _copy(layer.feed_forward.block.contract, spec.ffn.linear_1)
    if isinstance(layer, DecoderLayer):
        cross = cast(OneSource, layer.cross_attention)
        _copy(cross.norm, spec.attention.layer_norm)
        _copy(cross.block.query, spec.attention.linear[0])
        _copy(cross.block.key_value, spec.attention.linear[1])
        _copy(cross.block.output, spec.attention.linear[2])


def _copy(module: nn.Module, spec: Any) -> None:
    names = {"weight": "gamma", "bias": "beta"} if isinstance(module, nn.LayerNorm) else {}
    for name, parameter in module.named_parameters():
        setattr(spec, names.get(name, name), parameter.detach().numpy())


def _quantise(spec: Any, path: str, value: Any) -> None:
    if isinstance(spec, LinearSpec) and path.endswith("/weight"):
        value = value.detach().numpy() if isinstance(value, Tensor) else value
        largest = np.abs(value).max(axis=1)  # [outputs]
        spec.weight_scale = _LARGEST_WEIGHT / np.where(largest > 0, largest, 1)
        spec.weight = np.rint(value * spec.weight_scale[:, None]).astype(np.int8)
