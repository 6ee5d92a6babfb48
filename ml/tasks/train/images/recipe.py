"""The recipe that trains a model of images."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from tolmach.ml.core.automatic import resolved_value
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import errors_at, field_error
from tolmach.ml.core.settings import CorpusReference, Integer, Name, Number, Settings, with_defaults
from tolmach.ml.data.corpora.corpus import CorpusManifest
from tolmach.ml.data.images.shape import MAX_LABELS, ImageFacts, ImageLabel, ImageShape
from tolmach.ml.families.config import ImageModelConfig
from tolmach.ml.families.family import ImageFamily
from tolmach.ml.families.images.settings import ImageBound
from tolmach.ml.families.model_section import ImageModelSection, modality_of
from tolmach.ml.families.table import get_image_family
from tolmach.ml.metrics.table import MetricName
from tolmach.ml.tasks.recipe import JobInput, JobRecipe, ResourceSettings
from tolmach.ml.tasks.train.recipe import bytes_per_trained_parameter
from tolmach.ml.training.settings import CheckpointSettings, ReportingSettings, RunSettings


class ImageData(Settings):
    """What to learn from, and what to validate on."""

    train: CorpusReference
    """The corpus of images to learn from."""
    valid: CorpusReference | None = None
    """The corpus of images that chooses the best checkpoint. They must have the shape of the training images."""
    held_out_images: Integer | None = Field(None, ge=1, le=1_000_000)
    """The number of training images to hold out at random, for validation, when there is no `valid`. Automatic: a
    twentieth, and at most 1,000."""
    flip: bool = False
    """Whether half of the training images, drawn at random, are mirrored from left to right."""
    shape: ImageShape | None = None
    """The size and the colours that every image must have. Automatic: those of the training corpus."""
    labels: list[ImageLabel] | None = Field(None, max_length=MAX_LABELS)
    """The labels that the model knows, in the order of their numbers, if its code is made of labels. Automatic: those
    of the training corpus."""

    @model_validator(mode="after")
    def _check_one_way_to_validate(self) -> Self:
        if self.valid and self.held_out_images:
            raise field_error("Give 'valid' or 'held_out_images', not both.")
        return self


class ImageObjective(Settings):
    """What training minimises, which is the bits per dimension or a bound on them."""

    variational: ImageBound = ImageBound()


class ImageTraining(RunSettings):
    """The budget, the batches, the optimiser and the intervals of validation."""

    batch_images: Integer = Field(32, ge=1, le=100_000)
    """The most images in one process's batch."""


class ImageValidation(Settings):
    """What each validation shows."""

    temperature: Number = Field(0.8, ge=0, le=10)
    """The temperature at which each validation draws its sample images. Below 1, they are smoother."""


class ImageRecipe(JobRecipe):
    """Train a density model of images."""

    makes = "model"

    kind: Literal["train"]
    name: Name
    """The name of the model that this job adds a version to."""
    data: ImageData
    model: ImageModelSection
    """The kind of network, which `family` chooses, and its size."""
    objective: ImageObjective = ImageObjective()
    training: ImageTraining = ImageTraining()
    validation: ImageValidation = ImageValidation()
    checkpoints: CheckpointSettings = CheckpointSettings()
    reporting: ReportingSettings = ReportingSettings()
    resources: ResourceSettings = ResourceSettings()

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if other_metrics := set(self.training.watched_metrics()) - {"bits_per_dim"}:
            raise field_error(f"A model of images has no {min(other_metrics)}. Use the metric bits_per_dim.")
        if not self.family.variational and self.objective != ImageObjective():
            raise field_error(
                f"The likelihood of a {self.family.name} model is exact, and needs no samples and no KL. "
                "Leave 'objective' out."
            )
        return self

    @property
    def selection_metric(self) -> MetricName:
        """The metric that chooses the best checkpoint."""
        return "bits_per_dim"

    @property
    def family(self) -> ImageFamily[Any]:
        """The family of the model that the job trains."""
        return get_image_family(self.model.family)

    @property
    def bytes_per_parameter(self) -> int:
        """The least memory that each of the model's parameters takes in this job."""
        return bytes_per_trained_parameter(self.training)

    def count_parameters(self) -> int:
        """Return a lower bound on the model's parameters."""
        return self.family.count_parameters(self.model)

    def checkpoint_config(self) -> ImageModelConfig:
        """Return the description of the model that the job's checkpoints hold, once the recipe is resolved."""
        return ImageModelConfig(
            model=self.model, shape=resolved_value(self.data.shape), labels=resolved_value(self.data.labels)
        )

    def inputs(self) -> Iterator[JobInput]:
        yield from super().inputs()
        yield JobInput("corpus", "data.train", self.data.train, use="train")
        if self.data.valid:
            yield JobInput("corpus", "data.valid", self.data.valid, use="validate")

    def validated(self, corpora: Mapping[str, CorpusManifest]) -> Self:
        """Return the recipe with the shape, the labels and the held-out images that follow from its corpora.

        Raise `InputError` if it does not suit them. The API does this at submission, and the job when it starts.
        """
        train_corpus = corpora[self.data.train]
        with errors_at("data.train"):
            images = train_corpus.require_images(self.data.train)
            data = with_defaults(self.data, shape=images.shape, labels=images.labels if self.model.reads_labels else [])
            if not data.valid:
                data = with_defaults(data, held_out_images=min(max(train_corpus.size // 20, 1), 1000))
            if (data.held_out_images or 0) >= train_corpus.size:
                raise InputError(
                    f"{data.train!r} has too few images to hold {data.held_out_images:,} out: {train_corpus.size:,}. "
                    "Add images, or give data.valid."
                )
        for path, name in self.named_corpora().items():
            with errors_at(path):
                self._check_corpus(corpora[name].require_images(name), name, data)
        with errors_at("model"):
            self.model.validate_shape(images.shape)
        return self.model_copy(update={"data": data})

    def _check_corpus(self, images: ImageFacts, name: str, data: ImageData) -> None:
        """Refuse a corpus whose images do not have the shape of `data`, or lack the labels that the model needs."""
        if images.shape != data.shape:
            raise InputError(f"The images of {name!r} are {images.shape}, but the job's are {data.shape}.")
        if not self.model.reads_labels:
            return
        if images.unlabelled:
            raise InputError(
                f"The code is made of labels, but {images.unlabelled:,} of the images of {name!r} have none."
            )
        if unknown := set(images.labels) - set(data.labels or ()):
            raise InputError(f"{name!r} has the label {min(unknown)!r}, which the model does not learn.")


def is_for_images(document: object) -> bool:
    """Return whether an unvalidated document is a `train` recipe whose model is of a family of images."""
    if not isinstance(document, dict) or document.get("kind") != "train":
        return False
    return modality_of(document.get("model")) == "image"
