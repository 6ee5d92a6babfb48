"""The `model` section: which network, and how large."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.recipes.base import Integer, Number, Settings
from tolmach.ml.recipes.mistakes import mistake
from tolmach.ml.recipes.presets import PRESETS, Preset


class ModelSettings(Settings):
    """Under `tune`, whatever is left out is as in the base."""

    family: Literal["transformer", "pretrained"] = "transformer"
    """The kind of network. `pretrained` is that of every model from Hugging Face."""
    preset: Preset | None = None
    """The size that the other fields override. Automatic: from corpus, budget and device, or `tiny`
    beside `width` or `num_heads`."""
    num_encoder_layers: Integer | None = Field(None, ge=1, le=64)
    """Layers that read the source."""
    num_decoder_layers: Integer | None = Field(None, ge=1, le=64)
    """Layers that write the target."""
    width: Integer | None = Field(None, ge=8, le=8192)
    """Size of embeddings and states; a multiple of `num_heads`."""
    num_heads: Integer | None = Field(None, ge=1, le=128)
    """Attention heads in each layer."""
    feed_forward_width: Integer | None = Field(None, ge=8, le=32768)
    """Inner size of the feed-forward blocks."""
    dropout: Number | None = Field(None, ge=0, le=0.9)
    """Share dropped of embeddings and residual branches. Automatic, along with the preset: from the budget's epochs."""
    inner_dropout: Number | None = Field(None, ge=0, le=0.9)
    """Share dropped of attention weights and inner activations, if not the same. 0 beside an automatic `dropout`."""
    norm: Literal["pre", "post"] = "pre"
    """Layer normalisation before each block, or after its residual sum."""
    tie_embeddings: bool = True
    """One matrix for the source embeddings, the target embeddings and the output projection."""

    def misfit(self) -> str | None:
        width, heads = self.width, self.num_heads
        if not (width and heads and width % heads):
            return None
        return (
            f"width must be divisible by num_heads, but width is {width} and num_heads is {heads}. "
            f"Use a width of {(width // heads + 1) * heads}, or another number of heads."
        )


class NewModelSettings(ModelSettings):
    """Whatever is left out is as in the preset."""

    family: Literal["transformer"] = "transformer"
    """The kind of network."""

    def filled(self, automatic_preset: Preset = "tiny") -> Self:
        """These settings, with the preset's values wherever none was given."""
        # Whether heads divide the width must be known at submission, before the device is.
        preset = self.preset or ("tiny" if self.width or self.num_heads else automatic_preset)
        given = self.model_dump(exclude_none=True)
        return self.model_copy(update={"preset": preset, **PRESETS[preset], **given})

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if fault := self.filled().misfit():
            raise mistake(fault)
        return self
