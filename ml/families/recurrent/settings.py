"""The `model` sections of the families `recurrent` and `recurrent_lm`."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer
from tolmach.ml.families.settings import MultiSourceSettings, PresetSettings
from tolmach.ml.families.transformer.settings import AttentionAlpha

# Stored recipes name these, so a row never changes.
_COLUMNS = ("num_encoder_layers", "num_decoder_layers", "width", "dropout")
_ROWS = {
    "micro": (1, 1, 128, 0.1),
    "tiny": (1, 1, 256, 0.2),
    "small": (2, 2, 384, 0.3),
    "base": (2, 2, 512, 0.3),
    "big": (4, 4, 1024, 0.3),
}


class RecurrentLayerSettings(PresetSettings):
    """The settings of any model that is made of recurrent layers."""

    presets = {name: dict(zip(_COLUMNS, row, strict=True)) for name, row in _ROWS.items()}  # noqa: RUF012

    cell: Literal["lstm", "gru"] = "lstm"
    """The kind of cell in a recurrent model's layers."""
    embedding_width: Integer | None = Field(None, ge=8, le=8192)
    """The size of a recurrent model's embeddings. Automatic: its `width`."""


class RecurrentSettings(RecurrentLayerSettings, MultiSourceSettings):
    """A recurrent encoder-decoder with attention. Whatever is left out is as in the preset."""

    combinations = ("gate", "concat", "joined")

    family: Literal["recurrent"]
    """The kind of network."""
    input_feeding: bool = True
    """Lets a recurrent decoder read its last output state beside each token."""
    attention_alpha: AttentionAlpha = 1

    @model_validator(mode="after")
    def _width_is_even(self) -> Self:
        if self.width and self.width % 2:
            raise field_error(f"width must be even, since an encoder reads in two directions, but it is {self.width}.")
        return self

    @property
    def is_sparse(self) -> bool:
        return max(self.attention_alpha, self.gate_alpha) > 1


class RecurrentLmSettings(RecurrentLayerSettings):
    """A language model that is a recurrent decoder alone. Whatever is left out is as in the preset."""

    family: Literal["recurrent_lm"]
    """The kind of network."""

    def without_encoder(self) -> RecurrentSettings:
        """Return the settings of the recurrent model whose decoder this is. Its number of encoder layers is open."""
        values: dict[str, Any] = self.model_dump() | {"family": "recurrent", "input_feeding": False}
        return RecurrentSettings.model_construct(**values)
