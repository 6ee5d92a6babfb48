"""The `model` sections of the families `transformer` and `transformer_lm`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, with_defaults
from tolmach.ml.families.settings import MultiSourceSettings, PresetSettings
from tolmach.ml.families.transformer.size import PRESETS
from tolmach.ml.training.objectives.settings import Alpha

AttentionAlpha = Annotated[
    Alpha, Field(description="Above 1, attention uses entmax, and gives most positions no weight at all. 1.5 is usual.")
]


class TransformerLayerSettings(PresetSettings):
    """The settings of any model that is made of Transformer layers."""

    presets = PRESETS

    num_heads: Integer | None = Field(None, ge=1, le=128)
    """The number of attention heads in each Transformer layer."""
    feed_forward_width: Integer | None = Field(None, ge=8, le=32768)
    """The inner size of each Transformer layer's feed-forward block."""
    inner_dropout: Number | None = Field(None, ge=0, le=0.9)
    """The rate of dropout on attention weights and inner activations. Automatic: the same as `dropout`, or 0 if that
    is chosen from the budget."""
    norm: Literal["pre", "post"] = "pre"
    """Whether layer normalisation comes before each block of a Transformer layer, or after its residual sum."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        sizes = self.filled()
        width, num_heads = resolved_value(sizes.width), resolved_value(sizes.num_heads)
        if width % num_heads:
            raise field_error(
                f"width must be divisible by num_heads, but width is {width} and num_heads is {num_heads}. "
                f"Use a width of {(width // num_heads + 1) * num_heads}, or another number of heads."
            )
        return self

    @property
    def has_automatic_size(self) -> bool:
        """Whether the recipe gives no preset, width or number of heads, so that the size is chosen from the data."""
        return super().has_automatic_size and not self.num_heads

    @property
    def has_post_norm(self) -> bool:
        return self.norm == "post"

    def with_automatic_dropout(self, rate: float) -> Self:
        return with_defaults(self, dropout=rate, inner_dropout=0.0) if self.dropout is None else self


class TransformerSettings(TransformerLayerSettings, MultiSourceSettings):
    """A Transformer that translates. Whatever is left out is as in the preset."""

    combinations = ("gate", "serial", "parallel", "joined")

    family: Literal["transformer"] = "transformer"
    """The kind of network. This one is the default."""
    attention_alpha: AttentionAlpha = 1

    @property
    def is_sparse(self) -> bool:
        return max(self.attention_alpha, self.gate_alpha) > 1


class TransformerLmSettings(TransformerLayerSettings):
    """A language model that is a Transformer's decoder alone. Whatever is left out is as in the preset."""

    family: Literal["transformer_lm"]
    """The kind of network."""
    attention_alpha: AttentionAlpha = 1

    @property
    def is_sparse(self) -> bool:
        return self.attention_alpha > 1

    def without_encoder(self) -> TransformerSettings:
        """Return the settings of the Transformer whose decoder this is. Its number of encoder layers is left open."""
        return TransformerSettings.model_construct(**self.model_dump(exclude={"family"}))
