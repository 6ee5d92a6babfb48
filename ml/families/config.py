"""The `model` section: which network, and how large."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Number, Settings
from tolmach.ml.families.flowseq.config import FlowSettings
from tolmach.ml.families.presets import PRESETS, RECURRENT_PRESETS, Preset
from tolmach.ml.training.objectives.settings import Alpha

OwnFamily = Literal["transformer", "recurrent", "flowseq", "transformer_lm", "recurrent_lm"]
Combination = Literal["gate", "concat", "serial", "parallel", "joined"]

_OF_TRANSFORMERS = ("num_heads", "feed_forward_width", "inner_dropout", "norm")
_OF_RECURRENT = ("cell", "embedding_width", "input_feeding")
_OF_ENCODERS = ("num_encoder_layers", "combine", "gate_alpha")
# The settings that mean nothing to a family.
_FOREIGN = {
    "transformer": (*_OF_RECURRENT, "flow"),
    "recurrent": (*_OF_TRANSFORMERS, "flow"),
    "flowseq": (*_OF_RECURRENT, "attention_alpha", "combine", "gate_alpha"),
    "transformer_lm": (*_OF_RECURRENT, *_OF_ENCODERS, "flow"),
    "recurrent_lm": (*_OF_TRANSFORMERS, *_OF_ENCODERS, "input_feeding", "attention_alpha", "flow"),
}


class ModelSettings(Settings):
    """Under `tune`, whatever is left out is as in the base."""

    family: Literal[OwnFamily, "pretrained"] = "transformer"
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
    """Attention heads in each layer of a Transformer."""
    feed_forward_width: Integer | None = Field(None, ge=8, le=32768)
    """Inner size of a Transformer's feed-forward blocks."""
    dropout: Number | None = Field(None, ge=0, le=0.9)
    """Share dropped of embeddings and residual branches. Automatic, along with the preset: from the budget's epochs."""
    inner_dropout: Number | None = Field(None, ge=0, le=0.9)
    """Share dropped of attention weights and inner activations, if not the same. 0 beside an automatic `dropout`."""
    norm: Literal["pre", "post"] = "pre"
    """Layer normalisation before each block of a Transformer, or after its residual sum."""
    tie_embeddings: bool = True
    """One matrix for the target embeddings and the output projection, and with a joint vocabulary for the source's."""
    cell: Literal["lstm", "gru"] = "lstm"
    """Of a recurrent model."""
    embedding_width: Integer | None = Field(None, ge=8, le=8192)
    """Size of a recurrent model's embeddings, if not its `width`."""
    input_feeding: bool = True
    """A recurrent decoder reads its last output state beside each token."""
    attention_alpha: Alpha = 1
    """Above 1, attention is by entmax, and gives most positions no weight at all. 1.5 is usual."""
    combine: Combination | None = None
    """How the decoder takes in several source fields. `joined` has one encoder read them in a row; the others give
    each its own. Automatic: `gate`."""
    gate_alpha: Alpha = 1
    """Above 1, the gate is by entmax, and can shut a field out."""
    flow: FlowSettings | None = None

    @property
    def recurrent(self) -> bool:
        return self.family in {"recurrent", "recurrent_lm"}

    @property
    def translates(self) -> bool:
        return not self.family.endswith("_lm")

    def num_encoders(self, further_fields: int) -> int:
        return self.translates + (0 if self.combine == "joined" else further_fields)

    def of_preset(self, preset: Preset) -> dict[str, float]:
        values = (RECURRENT_PRESETS if self.recurrent else PRESETS)[preset]
        return {name: value for name, value in values.items() if name not in _FOREIGN.get(self.family, ())}

    def misfit(self) -> str | None:
        for name in _FOREIGN.get(self.family, ()):
            if getattr(self, name) != type(self).model_fields[name].default:
                return f"The family {self.family} has no '{name}'. Leave it out."
        if self.combine in ({"serial", "parallel"} if self.recurrent else {"concat"}):
            own = "gate, concat or joined" if self.recurrent else "gate, serial, parallel or joined"
            return f"The family {self.family} cannot combine fields by {self.combine}. Use {own}."
        if self.gate_alpha > 1 and self.combine not in {None, "gate"}:
            return f"There is no gate under combine: {self.combine}. Leave 'gate_alpha' out."
        width, heads = self.width, self.num_heads
        if self.family == "recurrent" and width and width % 2:
            return f"width must be even, since an encoder reads in two directions, but it is {width}."
        if width and heads and width % heads:
            return (
                f"width must be divisible by num_heads, but width is {width} and num_heads is {heads}. "
                f"Use a width of {(width // heads + 1) * heads}, or another number of heads."
            )
        return self.flow.misfit(heads) if self.flow and heads else None

    def with_flow(self) -> Self:
        """Once the sizes are known, from which those of a flow follow."""
        if self.family != "flowseq":
            return self
        sizes = resolved_value(self.width), resolved_value(self.num_heads), resolved_value(self.num_decoder_layers)
        return self.model_copy(update={"flow": (self.flow or FlowSettings()).completed(*sizes)})


class NewModelSettings(ModelSettings):
    """Whatever is left out is as in the preset."""

    family: OwnFamily = "transformer"
    """The kind of network. `flowseq` writes all tokens at once. Those that end in `_lm` are language models."""

    def filled(self, automatic_preset: Preset = "tiny") -> Self:
        """These settings, with the preset's values wherever none was given."""
        # Whether heads divide the width must be known at submission, before the device is.
        preset = self.preset or ("tiny" if self.width or self.num_heads else automatic_preset)
        given = {name: value for name, value in self if value is not None}
        return self.model_copy(update={"preset": preset, **self.of_preset(preset), **given}).with_flow()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if fault := self.filled().misfit():
            raise field_error(fault)
        return self
