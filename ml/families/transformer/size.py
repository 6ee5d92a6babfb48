"""The Transformer's named sizes, and what a size costs. `benchmarks/gpu.py` imports this without Pydantic."""

# Stored recipes name these, so a row never changes.
_COLUMNS = ("num_encoder_layers", "num_decoder_layers", "width", "num_heads", "feed_forward_width", "dropout")
_ROWS = {
    "micro": (3, 2, 128, 4, 512, 0.1),
    "tiny": (3, 3, 256, 4, 1024, 0.1),
    "small": (6, 6, 384, 6, 1536, 0.1),
    "base": (6, 6, 512, 8, 2048, 0.1),
    "big": (6, 6, 1024, 16, 4096, 0.3),
}
PRESETS: dict[str, dict[str, float]] = {name: dict(zip(_COLUMNS, row, strict=True)) for name, row in _ROWS.items()}

OPERATIONS_PER_WEIGHT = 6  # for each token in training: two in the forward pass, and four in the backward


def layer_weights(width: int, feed_forward_width: int, num_attentions: int) -> int:
    """Return the number of weights in one layer's matrices. An encoder's layer has one attention, a decoder's two."""
    return num_attentions * 4 * width * width + 2 * width * feed_forward_width


def preset_operations(preset: str, vocabulary_size: int) -> tuple[int, int]:
    """Return the operations that a model of this preset spends in training on a source token and on a target token."""
    num_encoder_layers, num_decoder_layers, width, _, feed_forward_width, _ = _ROWS[preset]
    layer = layer_weights(width, feed_forward_width, 1)
    half_cross_attention = 2 * width * width  # the source's keys and values, or the target's queries and output
    on_source = num_encoder_layers * layer + num_decoder_layers * half_cross_attention
    on_target = num_decoder_layers * (layer + half_cross_attention) + width * vocabulary_size
    return OPERATIONS_PER_WEIGHT * on_source, OPERATIONS_PER_WEIGHT * on_target
