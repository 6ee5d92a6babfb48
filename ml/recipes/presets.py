"""The named sizes of a Transformer."""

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
