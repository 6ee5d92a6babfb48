"""The bases of every family's `model` section, and the other sections of a recipe that describe a model."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, Settings, with_defaults
from tolmach.ml.data.images.shape import ImageShape
from tolmach.ml.training.objectives.settings import Alpha

Preset = Literal["micro", "tiny", "small", "base", "big"]
Combination = Literal["gate", "concat", "serial", "parallel", "joined"]

REFERENCE_WIDTH = 256  # the width for which the default learning rates were found


class ModelSettings(Settings):
    """The `model` section of a recipe. Each family has a subclass, which narrows `family` to the family's name.

    Families that have a setting of the same name must give it the same meaning, bounds and default.
    """

    family: str


class TextModelSettings(ModelSettings):
    """The settings of a model of text. The defaults here suit a model whose size is given in full."""

    fixed_in_tuning: ClassVar[tuple[str, ...]] = ()

    @property
    def has_automatic_size(self) -> bool:
        """Whether the recipe leaves the model's size to be chosen from the corpus and the budget."""
        return False

    @property
    def nominal_width(self) -> int:
        """The width of the states, from which the default learning rate and batch size follow."""
        return REFERENCE_WIDTH

    @property
    def has_post_norm(self) -> bool:
        """Whether layers are normalised after their residual sums, which needs a gentler start of training."""
        return False

    @property
    def is_sparse(self) -> bool:
        """Whether any attention or gate uses entmax in place of softmax."""
        return False

    @property
    def combines_fields(self) -> bool:
        """Whether any setting is given that only a source with several fields can use."""
        return False

    def num_encoders(self, num_further_fields: int) -> int:
        """Return how many encoders a translation model has, if its sources have so many fields beside their text."""
        return 1

    def filled(self, automatic_preset: Preset = "tiny") -> Self:
        """Return the settings with every size filled in. `automatic_preset` serves if they do not name a preset."""
        return self

    def with_automatic_dropout(self, rate: float) -> Self:
        """Return the settings with this rate of dropout, unless they give one."""
        return self

    def with_automatic_combination(self) -> Self:
        """Return the settings with the default way to combine several source fields, unless they give one."""
        return self

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """Return the settings of a tuning that starts from these. Raises `InputError` or `ValidationError`."""
        for name in self.fixed_in_tuning:
            if name in changes and changes[name] != getattr(self, name):
                raise InputError(f"'{name}' of a {self.family} model cannot be changed in tuning. Leave it out.")
        return self.model_validate(self.model_dump() | dict(changes)).filled()


class PresetSettings(TextModelSettings):
    """The settings of a model of text that comes in named sizes."""

    presets: ClassVar[Mapping[str, Mapping[str, float]]]

    preset: Preset | None = None
    """The named size that fills in whatever the other fields leave out. Automatic: chosen from the corpus, the budget
    and the device, or `tiny` if `width` or `num_heads` is given."""
    width: Integer | None = Field(None, ge=8, le=8192)
    """The size of embeddings and states. In a Transformer, it must be a multiple of `num_heads`."""
    dropout: Number | None = Field(None, ge=0, le=0.9)
    """The rate of dropout on embeddings and residual branches. Automatic: the preset's, or if the preset is automatic
    too, chosen from the number of epochs that the budget allows."""
    tie_embeddings: bool = True
    """Uses one matrix for the target embeddings and the output projection, and with a joint vocabulary for the source
    embeddings too."""
    num_decoder_layers: Integer | None = Field(None, ge=1, le=64)
    """The number of layers that write the target."""

    @property
    def has_automatic_size(self) -> bool:
        """Whether the recipe gives neither a preset nor a width, so that the size is chosen from the data."""
        return not (self.preset or self.width)

    @property
    def nominal_width(self) -> int:
        return resolved_value(self.width)

    def filled(self, automatic_preset: Preset = "tiny") -> Self:
        # A given width must be validated at submission, so the rest cannot wait for the device to be known.
        preset = automatic_preset if self.has_automatic_size else self.preset or "tiny"
        return with_defaults(self, preset=preset, **self._values_of(preset))

    def with_automatic_dropout(self, rate: float) -> Self:
        return with_defaults(self, dropout=rate)

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        if "preset" in changes:
            changes = self._values_of(changes["preset"]) | dict(changes)
        return super().with_changes(changes)

    def _values_of(self, preset: Preset) -> dict[str, float]:
        """Return those of the preset's values for which this family has a setting."""
        return {name: value for name, value in self.presets[preset].items() if name in type(self).model_fields}


class MultiSourceSettings(PresetSettings):
    """The settings of an encoder-decoder that can give each field of the source an encoder of its own."""

    fixed_in_tuning = ("combine",)
    combinations: ClassVar[tuple[Combination, ...]]  # the values of `combine` that the family implements

    num_encoder_layers: Integer | None = Field(None, ge=1, le=64)
    """The number of layers that read the source."""
    combine: Combination | None = None
    """How the decoder takes in several source fields. With `joined`, one encoder reads them in a row. The other
    choices give each field its own encoder. Automatic: `gate`."""
    gate_alpha: Alpha = 1
    """Above 1, the gate between the fields uses entmax, and can shut a field out altogether."""

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if self.combine and self.combine not in self.combinations:
            choices = f"{', '.join(self.combinations[:-1])} or {self.combinations[-1]}"
            raise field_error(f"The family {self.family} cannot combine fields by {self.combine}. Use {choices}.")
        if self.gate_alpha > 1 and self.combine not in {None, "gate"}:
            raise field_error(f"There is no gate under combine: {self.combine}. Leave 'gate_alpha' out.")
        return self

    @property
    def combines_fields(self) -> bool:
        return self.combine is not None or self.gate_alpha > 1

    def num_encoders(self, num_further_fields: int) -> int:
        return 1 if self.combine == "joined" else 1 + num_further_fields

    def with_automatic_combination(self) -> Self:
        return with_defaults(self, combine="gate")


class ImageModelSettings(ModelSettings):
    """The settings of a model of images."""

    n_bits: Integer = Field(8, ge=1, le=8)
    """How many of the highest bits of each pixel value are modelled. Scores at different `n_bits` cannot be
    compared."""

    @property
    def reads_labels(self) -> bool:
        """Whether the model is conditioned on each image's label."""
        return False

    def validate_shape(self, shape: ImageShape) -> None:
        """Raise `InputError` unless the model can be built for images of this shape."""


class DecodingSettings(Settings):
    """How long a translation may be, and which tokens it may have."""

    max_length_ratio: Number | None = Field(None, gt=0, le=1024)
    """An output has at most this many tokens per source token, plus 10. Automatic: enough for 99.9% of the
    training pairs, and at least 2."""
    max_sentence_tokens: Integer | None = Field(None, ge=8, le=1024)
    """In service, a sentence of more tokens than this is translated in parts. Automatic: a quarter more than 99.9% of
    the training sources have, and at least 48; for an imported model, 128."""
    shortlist: bool | None = None
    """Serves faster, by searching only among the tokens that the sources of a batch make likely. A translation may
    then depend on the other texts in its batch. Automatic: as in the base model, and otherwise off."""
    raw: bool | None = None
    """Every text goes to the model whole and as it is, as if the request said `raw`. Automatic: on for a model that
    reads fields, or that has characters or symbols on either side."""

    @property
    def sentence_tokens(self) -> int:
        """The most tokens of a sentence that is translated whole."""
        return self.max_sentence_tokens or 128


class LoraSettings(Settings):
    """Low-rank adapters, which are trained in place of the model's own weights."""

    rank: Integer = Field(16, ge=1, le=1024)
    """The inner size of each adapter."""
    alpha: Number = Field(32, gt=0, le=10_000)
    """An adapter's output is multiplied by alpha / rank."""
    dropout: Number = Field(0, ge=0, le=0.9)
    """The rate of dropout on each adapter's input."""
