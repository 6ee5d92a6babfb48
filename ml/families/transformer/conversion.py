"""A Transformer as CTranslate2 describes it."""

from typing import TYPE_CHECKING, Any, cast

from ctranslate2.specs import TransformerSpec
from torch import nn

from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.nn.source_attention import SingleSourceAttention
from tolmach.ml.nn.stacks import DecoderLayer, LayerStack

if TYPE_CHECKING:
    from tolmach.ml.families.transformer.network import Transformer


def transformer_spec(network: "Transformer", tokenizer: Tokenizer) -> Any:
    """Return CTranslate2's specification of a Transformer with one encoder and softmax attention."""
    encoder = cast(LayerStack, network.encoder)
    depths = len(encoder.layers), len(network.decoder.layers)
    spec = TransformerSpec.from_config(depths, network.shape.num_heads, pre_norm=network.shape.pre_norm)
    _copy_weights(network.source_embedding, spec.encoder.embeddings[0])
    _copy_weights(network.target_embedding, spec.decoder.embeddings)
    _copy_weights(network.output_embedding, spec.decoder.projection)
    _copy_stack(encoder, spec.encoder)
    _copy_stack(network.decoder, spec.decoder)
    spec.register_source_vocabulary(tokenizer.pieces)
    spec.register_target_vocabulary(tokenizer.target_pieces)
    return spec


def _copy_stack(stack: LayerStack, spec: Any) -> None:
    # Left to itself, CTranslate2 would put sines and cosines in another order, and silently translate badly.
    spec.position_encodings.encodings = stack.positions.table.numpy()
    if isinstance(stack.norm, nn.LayerNorm):
        _copy_weights(stack.norm, spec.layer_norm)
    for layer, layer_spec in zip(stack.layers, spec.layer, strict=True):
        _copy_layer(layer, layer_spec)


def _copy_layer(layer: Any, spec: Any) -> None:
    _copy_weights(layer.self_attention.norm, spec.self_attention.layer_norm)
    _copy_weights(layer.self_attention.block.query_key_value, spec.self_attention.linear[0])
    _copy_weights(layer.self_attention.block.output, spec.self_attention.linear[1])
    _copy_weights(layer.feed_forward.norm, spec.ffn.layer_norm)
    _copy_weights(layer.feed_forward.block.expand, spec.ffn.linear_0)
    _copy_weights(layer.feed_forward.block.contract, spec.ffn.linear_1)
    if isinstance(layer, DecoderLayer):
        cross_attention = cast(SingleSourceAttention, layer.cross_attention)
        _copy_weights(cross_attention.norm, spec.attention.layer_norm)
        _copy_weights(cross_attention.block.query, spec.attention.linear[0])
        _copy_weights(cross_attention.block.key_value, spec.attention.linear[1])
        _copy_weights(cross_attention.block.output, spec.attention.linear[2])


def _copy_weights(module: nn.Module, spec: Any) -> None:
    spec_names = {"weight": "gamma", "bias": "beta"} if isinstance(module, nn.LayerNorm) else {}
    for name, parameter in module.named_parameters():
        setattr(spec, spec_names.get(name, name), parameter.detach().numpy())
