"""The folder of `tolmach run`, which does for it what the database does for a worker.

run.json     what the run was started with
attempt-N/   one start, laid out as in the service
best         a link to the best checkpoint
"""

import fcntl
import os
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Event, EventLog, Pruned, RecipeResolved, Saved, Succeeded
from tolmach.ml.core.folders import remove_drafts
from tolmach.ml.data.corpora.corpus import corpus_digest
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.memories import MemorySnapshot
from tolmach.ml.tasks.plan import ARTIFACTS, SCRATCH, EarlierJob, Plan, StoredGlossary
from tolmach.ml.tasks.recipe import JobRecipe
from tolmach.ml.tasks.table import RECIPE, AnyRecipe
from tolmach.ml.training.checkpoints.archive import checkpoint_folder
from tolmach.ml.training.checkpoints.manager import CHECKPOINTS

FORMAT_VERSION = 1
RECORD = "run.json"

# Release 0.1.0 recorded these values for the settings that a tuning's `model` section had left out.
_FORMER_MODEL_DEFAULTS = {
    "family": "transformer",
    "norm": "pre",
    "tie_embeddings": True,
    "cell": "lstm",
    "input_feeding": True,
    "attention_alpha": 1,
    "gate_alpha": 1,
}


class RunRecord(BaseModel):
    """What a run was started with. A run can be resumed only with the same recipe and the same corpora."""

    format_version: int = FORMAT_VERSION
    id: str
    recipe: AnyRecipe
    corpora_sha256: list[str]
    base_corpora_sha256: list[str] = []  # of a tuning: those of its base that it has found
    resolved_recipe: AnyRecipe | None = None


@dataclass(frozen=True)
class BaseCorpora:
    """The imported corpora of a tuning's base, by their names in its recipe."""

    model: str = ""
    train: dict[str, Path] = field(default_factory=dict)
    valid: dict[str, Path] = field(default_factory=dict)


class RunFolder:
    """The folder of one run, while a new attempt is at work in it."""

    def __init__(self, out: Path, resume: bool) -> None:
        """Take the folder for this process alone. Refuse one that has other files, or a run unless `resume` is true."""
        self.out = out
        self.imported = out / ".imported"  # the corpora, and drafts of the folder's own files
        self._record = out / RECORD
        out.mkdir(parents=True, exist_ok=True)
        self._lock()
        if self._record.exists() and not resume:
            raise InputError(f"{out} is not empty: it holds a run. Add --resume to go on, or give --out a new folder.")
        if not self._record.exists() and set(out.iterdir()) - {self.imported}:
            raise InputError(f"{out} is not empty. Give --out a new folder, so that nothing is overwritten.")
        self._attempts = sorted(int(folder.name.partition("-")[2]) for folder in out.glob("attempt-[0-9]*"))
        self.attempt = out / f"attempt-{max(self._attempts, default=0) + 1}"
        self.clean_up()

    def plan(
        self,
        recipe: JobRecipe,
        corpora: dict[str, Path],
        base: BaseCorpora,
        glossaries: dict[str, StoredGlossary],
        memories: dict[str, MemorySnapshot],
    ) -> Plan:
        """Record the run, or check that it is the recorded one, and return the plan of the new attempt."""
        self._run = RunRecord(
            id=secrets.token_hex(6),
            recipe=recipe,
            corpora_sha256=list(map(corpus_digest, corpora.values())),
            base_corpora_sha256=list(map(corpus_digest, base.train.values())),
        )
        if self._record.exists():
            self._run = self._earlier_run(self._run)
        self._write_record()
        self.attempt.mkdir()
        earlier_attempts = [self.out / f"attempt-{number}" for number in self._attempts]
        earlier = [checkpoint for attempt in earlier_attempts for checkpoint in (attempt / CHECKPOINTS).glob("*")]
        return Plan(
            job_id=self._run.id,
            recipe=self._run.resolved_recipe or recipe,
            folder=self.attempt,
            corpora=corpora,
            checkpoints=checkpoint_folders(recipe),
            files={name: TextFile(Path(name), name) for name in recipe.named("file").values()},
            glossaries=glossaries,
            memories=memories,
            jobs={name: _earlier_job(Path(name)) for name in recipe.named("job").values()},
            learned_from={base.model: base.train},
            validated_on={base.model: base.valid},
            earlier=[os.path.relpath(path, self.attempt) for path in earlier],
        )

    def record(self, event: Event) -> None:
        """Do what a worker would do for this event: keep the resolved recipe, note the best, remove the pruned."""
        match event:
            case RecipeResolved() if self._run.resolved_recipe is None:
                self._run.resolved_recipe = RECIPE.validate_python(event.recipe)
                self._write_record()
            case Saved(best=True):
                self._link_best(event.path)
            case Pruned():
                self._link_best(event.best)
                for path in event.dropped:
                    shutil.rmtree(self.attempt / path, ignore_errors=True)

    def clean_up(self) -> None:
        """Remove the imported corpora, and whatever else is of no use once an attempt has ended."""
        for folder in (self.imported, *self.out.glob(f"attempt-*/{SCRATCH}")):
            shutil.rmtree(folder, ignore_errors=True)
        remove_drafts(self.out)

    def _lock(self) -> None:
        with suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(os.open(self.out, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)  # until the process ends
            except BlockingIOError:
                raise InputError(f"Another `tolmach run` is at work in {self.out}.") from None

    def _earlier_run(self, asked: RunRecord) -> RunRecord:
        """Return the recorded run. Raise `InputError` unless it has the recipe and the corpora that are asked for."""
        try:
            run = RunRecord.model_validate_json(self._record.read_bytes())
        except ValueError:
            run = None
        if run is None or run.format_version > FORMAT_VERSION:
            raise InputError(f"{self._record} is damaged, or from a newer release of Tolmach.")
        if _comparable(run.recipe) != _comparable(asked.recipe):
            raise InputError(f"The run in {self.out} has another recipe. Give that one, or give --out a new folder.")
        if run.corpora_sha256 != asked.corpora_sha256:
            raise InputError(f"The corpora have changed since the run in {self.out} began, so it cannot go on.")
        return run

    def _write_record(self) -> None:
        draft = self.imported / self._record.name
        with draft.open("w", encoding="utf-8") as file:
            file.write(self._run.model_dump_json(indent=2))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._record)

    def _link_best(self, path: str | None) -> None:
        """Point the link `best` at this checkpoint of the attempt, in one step, or remove it."""
        if path is None:
            (self.out / "best").unlink(missing_ok=True)
        else:
            link = self.imported / "best"
            link.symlink_to(os.path.normpath(f"{self.attempt.name}/{path}"))
            link.replace(self.out / "best")


def _comparable(recipe: JobRecipe) -> dict[str, Any]:
    """Return the recipe as a document that is the same whichever release has recorded it."""
    document = recipe.model_dump()
    model_section = document.get("model")
    if isinstance(model_section, dict):
        for name, default in _FORMER_MODEL_DEFAULTS.items():
            if model_section.get(name) is None:
                model_section[name] = default
    return document


def checkpoint_folders(recipe: JobRecipe) -> dict[str, Path]:
    """Return the checkpoint of each model that the recipe names by a path, which may also be that of a run."""
    return {name: checkpoint_folder(Path(name)) for name in recipe.named_models().values()}


def _earlier_job(out: Path) -> EarlierJob:
    """Return the job that has succeeded in the folder of another run."""
    best = out / "best"
    for attempt in out.glob("attempt-[0-9]*"):  # all that have succeeded have made the same
        for event in EventLog(attempt).read_new():
            if isinstance(event, Succeeded):
                return EarlierJob(
                    artifacts=attempt / ARTIFACTS, checkpoint=best if best.exists() else None, result=event.result
                )
    raise InputError(f"{out} is not the folder of a job that `tolmach run` has finished.")


def digests_of_run(checkpoint: Path) -> set[str]:
    """Return the digests of the corpora that the checkpoint's run has read, or none outside a run's folder."""
    record = checkpoint.resolve().parent.parent.parent / RECORD  # beside attempt-N/checkpoints/
    try:
        run = RunRecord.model_validate_json(record.read_bytes())
    except (OSError, ValueError):
        return set()
    return {*run.corpora_sha256, *run.base_corpora_sha256}
