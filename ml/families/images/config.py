"""The `model` section of a recipe for images."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, Settings, by_kind
from tolmach.ml.data.images.shape import ImageShape

_Channels = Annotated[Integer, Field(ge=1, le=2048)]


class _ImageModel(Settings):
    n_bits: Integer = Field(8, ge=1, le=8)
    """The highest bits of each value, which alone are modelled. Scores at different ones cannot be compared."""

    def misfit(self, shape: ImageShape) -> str | None:
        return None


class PixelCnnSettings(_ImageModel):
    """Draws one pixel after another."""

    family: Literal["pixelcnn"]
    width: _Channels = 64
    """Channels of each layer."""
    num_layers: Integer = Field(6, ge=1, le=128)
    """Each sees one pixel further."""
    num_components: Integer = Field(5, ge=1, le=64)
    """Logistic distributions in each pixel's mixture."""
    dropout: Number = Field(0, ge=0, le=0.9)
    """Share dropped of each layer's inner activations."""


class GaussianCode(Settings):
    kind: Literal["gaussian"] = "gaussian"
    width: Integer = Field(32, ge=2, le=2048)
    """Numbers in the code."""
    encoder_channels: list[_Channels] = Field([16, 32, 32], min_length=1, max_length=8)
    """Of each level of the network that finds it, which halves the image."""
    prior: Literal["normal", "flow"] = "normal"
    """The standard normal distribution, or a small flow."""


class LabelCode(Settings):
    kind: Literal["label"] = "label"
    width: Integer = Field(32, ge=2, le=2048)
    """Numbers in the code."""


class NoCode(Settings):
    kind: Literal["none"] = "none"

    @property
    def width(self) -> int:
        return 0


class WolfLevel(Settings):
    steps: Integer = Field(2, ge=1, le=32)
    """In each group. A step has four couplings."""
    hidden_channels: _Channels = 64
    """Of each coupling's network."""
    groups: Integer = Field(1, ge=1, le=8)
    """Of a level between the first and the last. After each, some channels leave as noise."""
    factor: Integer = Field(2, ge=2, le=64)
    """Those are one in so many of the channels that the level began with."""


class WolfSettings(_ImageModel):
    """A global code, and a flow from the image to a local one."""

    family: Literal["wolf"]
    code: Annotated[GaussianCode | LabelCode | NoCode, by_kind(GaussianCode, LabelCode, NoCode)] = GaussianCode()
    """Inferred from the image, made of its label, or none at all: a kind, alone or with its settings."""
    levels: list[WolfLevel] = Field(
        [WolfLevel(steps=1, hidden_channels=16), WolfLevel(steps=3, hidden_channels=48), WolfLevel(steps=3)],
        min_length=1,
        max_length=8,
    )
    """Of the flow. Each has half the height and width of the one before."""
    attention: bool = False
    """The code reaches each pixel only as far as a coupling attends to that."""
    dequantizer: Literal["uniform", "flow"] = "uniform"
    """Whether the noise within each value's bin is even, or learned."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.attention and not self.code.width:
            raise field_error("It is the global code that attends. Give a 'code', or leave 'attention' out.")
        plain = WolfLevel()
        if any((own.groups, own.factor) != (plain.groups, plain.factor) for own in (self.levels[0], self.levels[-1])):
            raise field_error("No channel leaves the first level or the last, so those have no 'groups' or 'factor'.")
        return self

    def misfit(self, shape: ImageShape) -> str | None:
        in_blocks = shape.channels == 1 or self.dequantizer == "flow"
        unit = max(1 << (len(self.levels) - 1), 2 if in_blocks else 1)
        if shape.height % unit or shape.width % unit:
            return (
                f"This model needs sides that {unit} divides, but the images are {shape.size}. Add the corpus again "
                "with `resize`, or use fewer levels."
            )
        channels: int = shape.channels
        for number, level in enumerate(self.levels[1:-1], 2):
            leaving = level.groups * ((channels := 4 * channels) // level.factor)
            if channels % level.factor or leaving >= channels:
                return (
                    f"Level {number} has {channels} channels. Its factor must divide those, and be above its groups, "
                    "so that some remain."
                )
            channels -= leaving
        return None
