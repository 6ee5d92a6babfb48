"""The `model` sections of the families `wolf` and `pixelcnn`, and how a bound on an image's likelihood is trained."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, Settings, by_kind
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.families.settings import ImageModelSettings

_Channels = Annotated[Integer, Field(ge=1, le=2048)]


class PixelCnnSettings(ImageModelSettings):
    """PixelCNN, which draws one pixel after another."""

    family: Literal["pixelcnn"]
    """The kind of network."""
    width: _Channels = 64
    """The number of channels in each layer."""
    num_layers: Integer = Field(6, ge=1, le=128)
    """The number of gated layers. Each lets the model see one pixel further."""
    num_components: Integer = Field(5, ge=1, le=64)
    """The number of logistic distributions in each pixel's mixture."""
    dropout: Number = Field(0, ge=0, le=0.9)
    """The rate of dropout on each layer's inner activations."""


class GaussianCode(Settings):
    """A global code that an encoder infers from the image."""

    kind: Literal["gaussian"] = "gaussian"
    width: Integer = Field(32, ge=2, le=2048)
    """The size of the code."""
    encoder_channels: list[_Channels] = Field([16, 32, 32], min_length=1, max_length=8)
    """The number of channels in each level of the encoder. Each level halves the image's height and width."""
    prior: Literal["normal", "flow"] = "normal"
    """The prior of the code: the standard normal distribution, or a small flow."""


class LabelCode(Settings):
    """A global code that is the embedding of the image's label."""

    kind: Literal["label"] = "label"
    width: Integer = Field(32, ge=2, le=2048)
    """The size of the code."""


class NoCode(Settings):
    """No global code, which leaves a plain flow."""

    kind: Literal["none"] = "none"

    @property
    def width(self) -> int:
        """The number of dimensions of the global code."""
        return 0


class WolfLevel(Settings):
    """One level of Wolf's multi-scale flow."""

    steps: Integer = Field(2, ge=1, le=32)
    """The number of flow steps in each of the level's groups. A step has four couplings."""
    hidden_channels: _Channels = 64
    """The number of hidden channels in each coupling's network."""
    groups: Integer = Field(1, ge=1, le=8)
    """The number of groups of steps, after each of which some channels leave the flow as noise. Only for a level
    between the first and the last."""
    factor: Integer = Field(2, ge=2, le=64)
    """After each group, one in so many of the channels that the level began with leave the flow."""


class WolfSettings(ImageModelSettings):
    """Wolf, which has a global code for the whole image, and a flow from the image to a local code."""

    family: Literal["wolf"]
    """The kind of network."""
    code: Annotated[GaussianCode | LabelCode | NoCode, by_kind(GaussianCode, LabelCode, NoCode)] = GaussianCode()
    """Whether the global code is inferred from the image, made of its label, or left out. Give a kind, alone or with
    its settings."""
    levels: list[WolfLevel] = Field(
        [WolfLevel(steps=1, hidden_channels=16), WolfLevel(steps=3, hidden_channels=48), WolfLevel(steps=3)],
        min_length=1,
        max_length=8,
    )
    """The levels of the flow. Each has half the height and width of the one before."""
    attention: bool = False
    """Lets each coupling attend to pixels, so that the global code reaches a pixel only as far as it is attended to."""
    dequantizer: Literal["uniform", "flow"] = "uniform"
    """Whether the noise that spreads each pixel value over its bin is uniform, or learned by a small flow."""

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if self.attention and not self.code.width:
            raise field_error("It is the global code that attends. Give a 'code', or leave 'attention' out.")
        default = WolfLevel()
        for level in self.levels[0], self.levels[-1]:
            if (level.groups, level.factor) != (default.groups, default.factor):
                raise field_error(
                    "No channel leaves the first level or the last, so those have no 'groups' or 'factor'."
                )
        return self

    @property
    def reads_labels(self) -> bool:
        return isinstance(self.code, LabelCode)

    def validate_shape(self, shape: ImageShape) -> None:
        needs_blocks = shape.channels == 1 or self.dequantizer == "flow"  # of 2x2 pixels
        divisor = max(1 << (len(self.levels) - 1), 2 if needs_blocks else 1)
        if shape.height % divisor or shape.width % divisor:
            raise InputError(
                f"This model needs sides that {divisor} divides, but the images are {shape.size}. Add the corpus again "
                "with `resize`, or use fewer levels."
            )
        channels: int = shape.channels
        for number, level in enumerate(self.levels[1:-1], 2):
            channels *= 4
            leaving = level.groups * (channels // level.factor)
            if channels % level.factor or leaving >= channels:
                raise InputError(
                    f"Level {number} has {channels} channels. Its factor must divide those, and be above its groups, "
                    "so that some remain."
                )
            channels -= leaving


class ImageBound(Settings):
    """How the family `wolf` estimates its bound on the likelihood, and trains on it."""

    num_samples: Integer = Field(1, ge=1, le=64)
    """The number of draws of the code and of the dequantising noise for each image."""
    free_bits: Number = Field(0, ge=0, le=10_000)
    """So many bits of each image's KL divergence cost nothing in training, which keeps the global code in use."""
