"""The named sizes of a model, and what each costs."""

from typing import Literal

Preset = Literal["micro", "tiny", "small", "base", "big"]

# Stored recipes name these, so a row never changes.
_COLUMNS = ("num_encoder_layers", "num_decoder_layers", "width", "num_heads", "feed_forward_width", "dropout")
PRESETS: dict[Preset, dict[str, float]] = {
    "micro": dict(zip(_COLUMNS, (3, 2, 128, 4, 512, 0.1), strict=True)),
    "tiny": dict(zip(_COLUMNS, (3, 3, 256, 4, 1024, 0.1), strict=True)),
    "small": dict(zip(_COLUMNS, (6, 6, 384, 6, 1536, 0.1), strict=True)),
    "base": dict(zip(_COLUMNS, (6, 6, 512, 8, 2048, 0.1), strict=True)),
    "big": dict(zip(_COLUMNS, (6, 6, 1024, 16, 4096, 0.3), strict=True)),
}
RECURRENT_PRESETS: dict[Preset, dict[str, float]] = {
    preset: {"num_encoder_layers": layers, "num_decoder_layers": layers, "width": width, "dropout": dropout}
    for preset, (layers, width, dropout) in zip(
        PRESETS, [(1, 128, 0.1), (1, 256, 0.2), (2, 384, 0.3), (2, 512, 0.3), (4, 1024, 0.3)], strict=True
    )
}


def operations(preset: Preset, vocabulary_size: int) -> tuple[float, float]:
    """In training, for a source token and for a target token: six for each weight that it meets, forward and back."""
    shape = PRESETS[preset]
    encoders, decoders, width = shape["num_encoder_layers"], shape["num_decoder_layers"], shape["width"]
    layer = 4 * width + 2 * shape["feed_forward_width"]
    half_cross_attention = 2 * width  # the source's keys and values, or the target's queries and output
    on_source = encoders * layer + decoders * half_cross_attention
    on_target = decoders * (layer + half_cross_attention) + vocabulary_size
    return 6 * width * on_source, 6 * width * on_target
