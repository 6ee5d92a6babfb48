"""The `model` section of the family `flowseq`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, Settings, with_defaults
from tolmach.ml.families.settings import Preset
from tolmach.ml.families.transformer.settings import TransformerLayerSettings

_Steps = Annotated[Integer, Field(ge=0, le=32)]
_Factor = Annotated[Integer, Field(ge=2, le=64)]


class FlowSettings(Settings):
    """The latent vectors of the family `flowseq`, their posterior and prior, and its predictor of lengths."""

    latent_width: Integer | None = Field(None, ge=2, le=4096)
    """The size of each target position's latent vector. Automatic: an eighth of `width`."""
    num_posterior_layers: Integer | None = Field(None, ge=1, le=64)
    """The number of layers that read the target in training. Automatic: as many as the decoder has."""
    token_dropout: Number = Field(0.2, ge=0, le=0.9)
    """The share of the target's tokens that is hidden from the posterior in training."""
    steps: list[_Steps] = Field([1, 1], min_length=1, max_length=5)
    """The number of flow steps in each level of the prior. Each level has half the positions of the one before."""
    factors: list[_Factor] | None = Field(None, max_length=4)
    """For each level but the last, one in so many features leaves the flow as noise. Automatic: 2."""
    coupling: Literal["affine", "additive"] = "affine"
    """Whether a coupling scales and shifts, or only shifts."""
    coupling_width: Integer | None = Field(None, ge=8, le=8192)
    """The width of the Transformer layer in each coupling, which must be a multiple of `num_heads`. Automatic: about
    half of `width`."""
    coupling_feed_forward_width: Integer | None = Field(None, ge=8, le=32768)
    """The inner size of the feed-forward block in each coupling. Automatic: twice `coupling_width`."""
    length_range: Integer = Field(20, ge=2, le=512)
    """The most tokens by which a translation is longer or shorter than its source."""
    length_head: Literal["classes", "mixture"] = "classes"
    """How the length is predicted: by a score for each difference from the source's, or by a mixture of logistics
    over those differences."""

    @property
    def length_unit(self) -> int:
        """The number to a multiple of which every target is filled up, so that each level can halve it."""
        return max(2, 1 << (len(self.steps) - 1))

    @model_validator(mode="after")
    def _range_holds_a_length(self) -> Self:
        if self.length_range < self.length_unit:
            raise field_error(f"With {len(self.steps)} levels, length_range must be at least {self.length_unit}.")
        return self

    def filled(self, width: int, num_heads: int, num_decoder_layers: int) -> Self:
        """Return the settings with the sizes filled in that follow from those of the model around the flow."""
        half_width = width // 2 // num_heads * num_heads  # rounded down to a multiple of the heads
        coupling_width = self.coupling_width or max(half_width, min(width, 8 * num_heads))
        return with_defaults(
            self,
            latent_width=max(width // 16 * 2, 2),
            num_posterior_layers=num_decoder_layers,
            factors=[2] * (len(self.steps) - 1),
            coupling_width=coupling_width,
            coupling_feed_forward_width=2 * coupling_width,
        )


class FlowSeqSettings(TransformerLayerSettings):
    """FlowSeq, which writes all tokens of a translation at once. Whatever is left out is as in the preset."""

    family: Literal["flowseq"]
    """The kind of network."""
    num_encoder_layers: Integer | None = Field(None, ge=1, le=64)
    """The number of layers that read the source."""
    flow: FlowSettings | None = None

    @model_validator(mode="after")
    def _flow_fits(self) -> Self:
        sizes = self.filled()
        flow, num_heads = resolved_value(sizes.flow), resolved_value(sizes.num_heads)
        factors, num_features = resolved_value(flow.factors), resolved_value(flow.latent_width)
        if len(factors) != len(flow.steps) - 1:
            raise field_error(
                f"flow.factors needs a number for each level but the last: {len(flow.steps) - 1}, not {len(factors)}."
            )
        for level, factor in enumerate(factors, 1):
            if num_features % factor:
                raise field_error(
                    f"Level {level} of the flow has {num_features} features, which its factor {factor} does not "
                    "divide. Change flow.latent_width or flow.factors."
                )
            num_features = 2 * (num_features - num_features // factor)
        if resolved_value(flow.coupling_width) % num_heads:
            raise field_error(
                f"flow.coupling_width must be divisible by num_heads, but is {flow.coupling_width} for {num_heads}."
            )
        return self

    def filled(self, automatic_preset: Preset = "tiny") -> Self:
        sizes = super().filled(automatic_preset)
        flow = (self.flow or FlowSettings()).filled(
            resolved_value(sizes.width), resolved_value(sizes.num_heads), resolved_value(sizes.num_decoder_layers)
        )
        return sizes.model_copy(update={"flow": flow})

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        if "flow" in changes:
            flow = resolved_value(self.flow).model_dump()
            if "steps" in changes["flow"]:  # other levels need factors of their own
                flow["factors"] = None
            changes = {**changes, "flow": flow | changes["flow"]}
        return super().with_changes(changes)
