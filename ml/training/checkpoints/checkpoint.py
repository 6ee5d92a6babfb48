"""A checkpoint's files and their manifest. Nothing here needs torch, and no file is a pickle."""

import copy
import hashlib
import json
import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, TypeAdapter

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.folders import atomic_folder
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.core.settings import by_kind
from tolmach.ml.core.signature import ModelSignature
from tolmach.ml.data.languages.case_tables import CaseTables, load_case_tables
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.families.huggingface.tokenizer import PretrainedTokenizer
from tolmach.ml.metrics.table import MetricName, StoredMetricName, get_metric
from tolmach.ml.tasks.import_model.recipe import ImportRecipe
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.train.conflicts import ALREADY_RUN
from tolmach.ml.tasks.train.images.recipe import ImageRecipe
from tolmach.ml.tasks.train.recipe import TrainingRecipe, TrainRecipe, TuneRecipe

FORMAT_VERSION = 1

MANIFEST = "manifest.json"
WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.model"
RECIPE = "recipe.json"
METADATA = "standing.json"
TRAINER = "trainer.safetensors"
PROGRESS = "progress.json"
SHORTLIST = "shortlist.safetensors"  # only under `decoding.shortlist`
CASE_TABLES = "truecasing.json"  # only of a model that was trained or tuned to translate prose

FOR_SERVING = (WEIGHTS, RECIPE)
IF_IT_HAS_THEM = (TOKENIZER, SHORTLIST, CASE_TABLES)  # as well; a model of images has none
FOR_TRAINING = (TRAINER, PROGRESS)  # as well; an average of checkpoints has neither

Origin = TrainingRecipe | ImportRecipe  # what has made the weights
_RECIPE: TypeAdapter[Origin] = TypeAdapter(Annotated[Origin, by_kind(TrainRecipe, TuneRecipe, ImportRecipe)])


class Damaged(InputError):
    """A checkpoint is not as it was written, or is not there."""


class CheckpointMetadata(BaseModel):
    """A checkpoint's place in its run, and its scores if it has any."""

    step: int
    averaged: bool = False
    metric: StoredMetricName | None = None
    score: float | None = None
    metrics: dict[MetricName, float] = {}
    signatures: dict[MetricName, str] = {}
    parts: dict[str, dict[MetricName, float]] = {}  # that `metrics` are the means of, such as language pairs
    diagnostics: dict[str, float] = {}
    base_domain: dict[MetricName, float] = {}  # of a tuning, on its base's validation pairs

    @property
    def signed_score(self) -> float:
        """The score with the sign that makes higher better, or -inf if there is none."""
        if self.metric is None or self.score is None:
            return -math.inf
        return get_metric(self.metric).signed(self.score)


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    languages: LanguagePair
    sha256: dict[str, str]  # by file name


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._tokenizer: Tokenizer | None = None
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"Checkpoint {folder.name} is from a newer release of Tolmach. Upgrade to use it.")
            self.manifest = Manifest.model_validate(manifest)
        except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
            raise Damaged(f"{folder.name} is not a checkpoint: it has no readable {MANIFEST}.") from None
        except OSError as error:  # which may pass, and is no reason to give the checkpoint up
            raise InputError(f"Cannot read the checkpoint {folder.name}: {error.strerror}.") from None

    def verified(self, name: str) -> Path:
        """The path of one of the files, once it is known to be as it was written."""
        path = self.folder / name
        if not path.is_file() or _sha256(path) != self.manifest.sha256.get(name):
            raise Damaged(f"Checkpoint {self.folder.name} is damaged: {name} is missing or has changed.")
        return path

    @property
    def of_images(self) -> bool:
        return not self.manifest.languages.target

    def image_recipe(self) -> ImageRecipe:
        return ImageRecipe.model_validate_json(self.verified(RECIPE).read_bytes())

    def recipe(self) -> Origin:
        """Of a model of text."""
        if self.of_images:
            raise InputError("That is a model of images, which neither translates nor can be tuned. Name one of text.")
        document = json.loads(self.verified(RECIPE).read_bytes())
        if isinstance(document, dict) and document.get("kind") == "attack":
            raise InputError(f"Checkpoint {self.folder.name} holds an attack's agent, and no model that translates.")
        return _RECIPE.validate_python(document, context=ALREADY_RUN)

    def metadata(self) -> CheckpointMetadata:
        return CheckpointMetadata.model_validate_json(self.verified(METADATA).read_bytes())

    def tokenizer(self) -> Tokenizer:
        if self._tokenizer is None:  # an imported one takes a while to load
            kind = PretrainedTokenizer if self.recipe().model.family == "pretrained" else Tokenizer
            self._tokenizer = kind(self.verified(TOKENIZER).read_bytes())
        return self._tokenizer

    def shares_tokenizer(self, other: "Checkpoint") -> bool:
        return self.manifest.sha256.get(TOKENIZER) == other.manifest.sha256.get(TOKENIZER)

    def scope(self) -> ModelSignature:
        if self.of_images:
            return ModelSignature.of_images()
        recipe = self.recipe()
        if not recipe.model.translates:
            return ModelSignature.of_language_model(self.manifest.languages.target)
        several = [own.languages for own in recipe.multilingual.directions] if recipe.multilingual else []
        fields = None if isinstance(recipe, ImportRecipe) else recipe.data.fields
        return ModelSignature.of_translator(several or [self.manifest.languages], fields or [])

    def with_direction(self, direction: LanguagePair) -> Self:
        """As a model of one of its directions alone: it has those languages, and its tokenizer marks them."""
        if not (several := self.recipe().multilingual):
            return self
        view = copy.copy(self)
        view.manifest = self.manifest.model_copy(update={"languages": direction})
        view._tokenizer = self.tokenizer().for_language(several.token(direction))
        return view

    def shortlist(self) -> Shortlist | None:
        if not self.recipe().decoding.shortlist:
            return None
        return Shortlist.load(self.verified(SHORTLIST), len(self.tokenizer()))

    def case_tables(self) -> CaseTables:
        """Return its truecasing tables by language. An imported model has none, nor has one of release 0.1.0."""
        return load_case_tables(self.verified(CASE_TABLES)) if CASE_TABLES in self.manifest.sha256 else {}


@contextmanager
def new_checkpoint(
    folder: Path, recipe: JobRecipe, tokenizer: Tokenizer | None, languages: LanguagePair, metadata: CheckpointMetadata
) -> Iterator[Path]:
    """Yield a draft for the weights to go into. `folder` appears, complete, when the block ends."""
    with atomic_folder(folder) as draft:
        (draft / RECIPE).write_text(recipe.model_dump_json(indent=2), encoding="utf-8")
        if tokenizer:
            (draft / TOKENIZER).write_bytes(tokenizer.model)
        (draft / METADATA).write_text(metadata.model_dump_json(indent=2))
        yield draft
        hashes = {path.name: _sha256(path) for path in sorted(draft.iterdir())}
        (draft / MANIFEST).write_text(Manifest(languages=languages, sha256=hashes).model_dump_json(indent=2))


def copy_for_serving(original: Checkpoint, folder: Path) -> Checkpoint:
    """Without what only training needs."""
    recipe, tokenizer = (
        (original.image_recipe(), None) if original.of_images else (original.recipe(), original.tokenizer())
    )
    with new_checkpoint(folder, recipe, tokenizer, original.manifest.languages, original.metadata()) as draft:
        shutil.copyfile(original.verified(WEIGHTS), draft / WEIGHTS)
        if tokenizer and (shortlist := original.shortlist()):
            shortlist.save(draft / SHORTLIST)
        if CASE_TABLES in original.manifest.sha256:
            shutil.copyfile(original.verified(CASE_TABLES), draft / CASE_TABLES)
    return Checkpoint(folder)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
