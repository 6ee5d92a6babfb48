"""The sections that only the family `flowseq` has."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, Settings, with_defaults

_Steps = Annotated[Integer, Field(ge=0, le=32)]
_Factor = Annotated[Integer, Field(ge=2, le=64)]


class FlowSettings(Settings):
    """Of the family `flowseq`: its latent vectors, their posterior and prior, and the predictor of lengths."""

    latent_width: Integer | None = Field(None, ge=2, le=4096)
    """Size of each target position's latent vector. Automatic: an eighth of `width`."""
    num_posterior_layers: Integer | None = Field(None, ge=1, le=64)
    """Layers that read the target in training. Automatic: as many as the decoder has."""
    token_dropout: Number = Field(0.2, ge=0, le=0.9)
    """Share of the target's tokens that the posterior does not see."""
    steps: list[_Steps] = Field([1, 1], min_length=1, max_length=5)
    """For each level of the prior, its steps. Each level has half the positions of the one before."""
    factors: list[_Factor] | None = Field(None, max_length=4)
    """For each level but the last: one in so many features leaves as noise. Automatic: 2."""
    coupling: Literal["affine", "additive"] = "affine"
    """Whether a coupling scales and shifts, or only shifts."""
    coupling_width: Integer | None = Field(None, ge=8, le=8192)
    """Of the layer in each coupling; a multiple of `num_heads`. Automatic: about half of `width`."""
    coupling_feed_forward_width: Integer | None = Field(None, ge=8, le=32768)
    """Its inner size. Automatic: twice that."""
    length_range: Integer = Field(20, ge=2, le=512)
    """The most tokens by which a translation is longer or shorter than its source."""
    length_head: Literal["classes", "mixture"] = "classes"
    """A score for each difference in length, or a mixture of logistics over them."""

    @property
    def length_unit(self) -> int:
        """Every target is filled up to a multiple of this, so that each level can halve it."""
        return max(2, 1 << (len(self.steps) - 1))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.length_range < self.length_unit:
            raise field_error(f"With {len(self.steps)} levels, length_range must be at least {self.length_unit}.")
        return self

    def completed(self, width: int, num_heads: int, num_decoder_layers: int) -> Self:
        coupling_width = self.coupling_width or max(width // 2 // num_heads * num_heads, min(width, 8 * num_heads))
        return with_defaults(
            self,
            latent_width=max(width // 16 * 2, 2),
            num_posterior_layers=num_decoder_layers,
            factors=[2] * (len(self.steps) - 1),
            coupling_width=coupling_width,
            coupling_feed_forward_width=2 * coupling_width,
        )

    def misfit(self, num_heads: int) -> str | None:
        """Once it is completed."""
        factors, width = self.factors or [], self.latent_width or 2
        if len(factors) != len(self.steps) - 1:
            return (
                f"flow.factors needs a number for each level but the last: {len(self.steps) - 1}, not {len(factors)}."
            )
        for level, factor in enumerate(factors, 1):
            if width % factor:
                return (
                    f"Level {level} of the flow has {width} features, which its factor {factor} does not divide. "
                    "Change flow.latent_width or flow.factors."
                )
            width = 2 * (width - width // factor)
        if (self.coupling_width or 0) % num_heads:
            return f"flow.coupling_width must be divisible by num_heads, but is {self.coupling_width} for {num_heads}."
        return None
