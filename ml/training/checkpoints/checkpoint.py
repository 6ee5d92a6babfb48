"""A checkpoint's files and their manifest. Nothing here needs torch, and no file is a pickle.

This module knows nothing of what the files describe. `ml/families/checkpoint.py` reads a model from them.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.folders import atomic_folder
from tolmach.ml.core.language_pair import LanguagePair
from tolmach.ml.data.languages.case_tables import CaseTables, save_case_tables
from tolmach.ml.data.tokenizers.shortlist import Shortlist
from tolmach.ml.data.tokenizers.tokenizer import Tokenizer
from tolmach.ml.metrics.table import MetricName, StoredMetricName, get_metric

FORMAT_VERSION = 2  # format 1 had no `config.json`

MANIFEST = "manifest.json"
WEIGHTS = "model.safetensors"
CONFIG = "config.json"  # describes the model; an attack's agent has none
RECIPE = "recipe.json"  # the record of the job that made it
METADATA = "standing.json"
TOKENIZER = "tokenizer.model"  # a model of images has none
SHORTLIST = "shortlist.safetensors"  # only under `decoding.shortlist`
CASE_TABLES = "truecasing.json"  # only of a model that was trained or tuned to translate prose
TRAINER = "trainer.safetensors"
PROGRESS = "progress.json"

FOR_SERVING = (WEIGHTS, RECIPE)  # every checkpoint has these
IF_IT_HAS_THEM = (CONFIG, TOKENIZER, SHORTLIST, CASE_TABLES)  # serving needs those that the manifest lists
FOR_TRAINING = (TRAINER, PROGRESS)  # resuming needs these too; an average of checkpoints has neither


class DamagedCheckpoint(InputError):
    """A checkpoint is not as it was written, or is not there."""


class CheckpointMetadata(BaseModel):
    """A checkpoint's place in its run, and its scores if it has been validated."""

    step: int
    averaged: bool = False
    metric: StoredMetricName | None = None  # by which the run selects its best checkpoint
    score: float | None = None
    metrics: dict[MetricName, float] = {}
    signatures: dict[MetricName, str] = {}
    parts: dict[str, dict[MetricName, float]] = {}  # that `metrics` are the means of, such as language pairs
    diagnostics: dict[str, float] = {}
    base_domain: dict[MetricName, float] = {}  # a tuning's scores on the validation pairs of its base

    @property
    def signed_score(self) -> float:
        """The score with the sign that makes higher better, or -inf if there is none."""
        if self.metric is None or self.score is None:
            return -math.inf
        return get_metric(self.metric).signed(self.score)


class Manifest(BaseModel):
    """The list of a checkpoint's files with their hashes. It is written last."""

    format_version: int = FORMAT_VERSION
    languages: LanguagePair
    sha256: dict[str, str]  # by file name


class Checkpoint:
    """A folder with a manifest, whose files are checked against their hashes as they are read."""

    def __init__(self, folder: Path) -> None:
        """Read the manifest. Raises `DamagedCheckpoint` if there is none, and `InputError` if it cannot be used."""
        self.folder = folder
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"Checkpoint {folder.name} is from a newer release of Tolmach. Upgrade to use it.")
            self.manifest = Manifest.model_validate(manifest)
        except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
            raise DamagedCheckpoint(f"{folder.name} is not a checkpoint: it has no readable {MANIFEST}.") from None
        except OSError as error:  # which may pass, and is no reason to give the checkpoint up
            raise InputError(f"Cannot read the checkpoint {folder.name}: {error.strerror}.") from None

    def verified(self, name: str) -> Path:
        """Return the path of one of the files, or raise `DamagedCheckpoint` if the file is not as it was written."""
        path = self.folder / name
        if not path.is_file() or _sha256(path) != self.manifest.sha256.get(name):
            raise DamagedCheckpoint(f"Checkpoint {self.folder.name} is damaged: {name} is missing or has changed.")
        return path

    def metadata(self) -> CheckpointMetadata:
        """Return the checkpoint's step and scores."""
        return CheckpointMetadata.model_validate_json(self.verified(METADATA).read_bytes())

    def shares_tokenizer(self, checkpoint: "Checkpoint") -> bool:
        """Return whether that checkpoint has the same tokenizer as this one, to the byte."""
        return self.manifest.sha256.get(TOKENIZER) == checkpoint.manifest.sha256.get(TOKENIZER)


@contextmanager
def new_checkpoint(
    folder: Path,
    recipe: BaseModel,
    tokenizer: Tokenizer | None,
    languages: LanguagePair,
    metadata: CheckpointMetadata,
    *,
    config: BaseModel | None = None,
    shortlist: Shortlist | None = None,
    case_tables: CaseTables | None = None,
) -> Iterator[Path]:
    """Write all of a checkpoint but its tensors into a draft folder, and yield that for the caller to add them.

    When the block ends, the draft gets its manifest and becomes `folder` in one step.
    """
    with atomic_folder(folder) as draft:
        (draft / RECIPE).write_text(recipe.model_dump_json(indent=2), encoding="utf-8")
        (draft / METADATA).write_text(metadata.model_dump_json(indent=2))
        if config is not None:
            (draft / CONFIG).write_text(config.model_dump_json(indent=2), encoding="utf-8")
        if tokenizer:
            (draft / TOKENIZER).write_bytes(tokenizer.model)
        if shortlist:
            shortlist.save(draft / SHORTLIST)
        if case_tables:
            save_case_tables(case_tables, draft / CASE_TABLES)
        yield draft
        hashes = {path.name: _sha256(path) for path in sorted(draft.iterdir())}
        (draft / MANIFEST).write_text(Manifest(languages=languages, sha256=hashes).model_dump_json(indent=2))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
