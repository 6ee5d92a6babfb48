"""A whole recipe, and its small sections."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.errors import InputError
from tolmach.ml.recipes.base import Integer, Language, Name, Number, Settings, Text
from tolmach.ml.recipes.mistakes import mistake
from tolmach.ml.recipes.model import TransformerSettings
from tolmach.ml.recipes.outputs import CheckpointSettings, ReportingSettings, ValidationSettings
from tolmach.ml.recipes.training import TrainingSettings

# A name in the service; a path under `tolmach run`.
Reference = Annotated[Text, Field(min_length=1, max_length=1024)]


class DataSettings(Settings):
    train: Reference
    """The corpus to learn from."""
    valid: Reference | None = None
    """The corpus that chooses the best checkpoint. Without it, some of `train` is held out."""
    source_language: Language | None = None
    """The language translated from. The service checks it against the corpus; `tolmach run` needs it."""
    target_language: Language | None = None
    """The language translated into, likewise."""
    held_out_pairs: Integer | None = Field(None, ge=1, le=100_000)
    """Pairs to hold out when there is no `valid`. Automatic: a twentieth, at most 1,000."""

    @model_validator(mode="after")
    def _one_source_of_validation(self) -> Self:
        if self.valid and self.held_out_pairs:
            raise mistake("Pairs are held out only when there is no 'valid'. Give one of the two.")
        return self

    def corpora(self) -> dict[str, str]:
        """The corpora named here, by field."""
        return self.model_dump(include={"train", "valid"}, exclude_none=True)

    def pairs_to_hold_out(self, train_size: int) -> int:
        """Refuses a corpus that would have nothing left to train on."""
        count = 0 if self.valid else self.held_out_pairs or max(1, min(1000, train_size // 20))
        if count >= train_size:
            raise InputError(
                f"Cannot hold {count:,} of the corpus's {train_size:,} pairs out for validation and still train. "
                "Add pairs, or give data.valid."
            )
        return count


class TokenizerSettings(Settings):
    vocabulary_size: Integer | None = Field(None, ge=512, le=256_000)
    """A ceiling on the joint vocabulary, special ids included. Automatic: from the size of the corpus."""
    reuse: Reference | None = None
    """A model (`news`, `news:3` or `news@ID`) whose tokenizer is taken as it is."""

    @model_validator(mode="after")
    def _learn_or_reuse(self) -> Self:
        if self.reuse and self.vocabulary_size:
            raise mistake("A reused tokenizer keeps its size. Give 'reuse' or 'vocabulary_size', not both.")
        return self


class DecodingSettings(Settings):
    max_length_ratio: Number | None = Field(None, gt=0, le=1024)
    """An output has at most this many tokens per source token, plus 10. Automatic: enough for 99.9% of the
    training pairs, and at least 2."""


class ResourceSettings(Settings):
    processes: Integer = Field(1, ge=1, le=64)
    """Training processes on each machine. On GPUs, each has one to itself."""
    nodes: Integer = Field(1, ge=1, le=1024)
    """Workers that share the job, as a rule one on each machine."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where to train. `auto` waits for GPUs if the workers have enough of them, and otherwise takes CPUs."""
    priority: Integer = Field(0, ge=-100, le=100)
    """A higher one goes first in the queue. It never stops a running job."""


class TrainRecipe(Settings):
    """Train a translation model from scratch."""

    kind: Literal["train"]
    """The kind of job."""
    name: Name
    """The model that this job adds a version to."""
    data: DataSettings
    tokenizer: TokenizerSettings = TokenizerSettings()
    model: TransformerSettings = TransformerSettings()
    training: TrainingSettings = TrainingSettings()
    validation: ValidationSettings = ValidationSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    reporting: ReportingSettings = ReportingSettings()
    decoding: DecodingSettings = DecodingSettings()
    resources: ResourceSettings = ResourceSettings()

    def with_tokenizer_of(self, model: str) -> Self:
        return self.model_copy(update={"tokenizer": TokenizerSettings(reuse=model)})


Recipe = TrainRecipe
