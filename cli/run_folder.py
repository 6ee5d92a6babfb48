"""The folder of `tolmach run`, which does for it what the database does for a worker.

run.json     what the run was started with
attempt-N/   one start, laid out as in the service
best         a link to the best checkpoint
"""

import fcntl
import hashlib
import os
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from tolmach.ml.core.errors import InputError
from tolmach.ml.core.events import Event, Pruned, RecipeResolved, Saved
from tolmach.ml.core.folders import remove_drafts
from tolmach.ml.data.corpora.corpus import RECORDS
from tolmach.ml.data.files.lines import TextFile
from tolmach.ml.tasks.plan import ARTIFACTS, EXAMPLES, SCRATCH, EarlierAttack, Plan, StoredGlossary
from tolmach.ml.tasks.table import RECIPE, AnyRecipe, Recipe
from tolmach.ml.training.checkpoints.archive import checkpoint_folder
from tolmach.ml.training.checkpoints.manager import CHECKPOINTS

FORMAT_VERSION = 1
RECORD = "run.json"


class Run(BaseModel):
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
    def __init__(self, out: Path, resume: bool) -> None:
        """Takes the folder for this process alone."""
        self.out, self.imported, self._record = out, out / ".imported", out / RECORD
        out.mkdir(parents=True, exist_ok=True)
        self._lock()
        if self._record.exists() and not resume:
            raise InputError(f"{out} is not empty: it holds a run. Add --resume to go on, or give --out a new folder.")
        if not self._record.exists() and set(out.iterdir()) - {self.imported}:
            raise InputError(f"{out} is not empty. Give --out a new folder, so that nothing is overwritten.")
        self._attempts = sorted(int(folder.name.partition("-")[2]) for folder in out.glob("attempt-[0-9]*"))
        self.attempt = out / f"attempt-{max(self._attempts, default=0) + 1}"
        self.tidy()

    def plan(
        self, recipe: Recipe, corpora: dict[str, Path], base: BaseCorpora, glossaries: dict[str, StoredGlossary]
    ) -> Plan:
        self._run = Run(
            id=secrets.token_hex(6),
            recipe=recipe,
            corpora_sha256=list(map(corpus_digest, corpora.values())),
            base_corpora_sha256=list(map(corpus_digest, base.train.values())),
        )
        if self._record.exists():
            self._run = self._earlier_run(self._run)
        self._write_record()
        self.attempt.mkdir()
        earlier = [path for n in self._attempts for path in (self.out / f"attempt-{n}" / CHECKPOINTS).glob("*")]
        return Plan(
            job_id=self._run.id,
            recipe=self._run.resolved_recipe or recipe,
            folder=self.attempt,
            corpora=corpora,
            checkpoints={name: checkpoint_folder(Path(name)) for name in recipe.named_models().values()},
            files={name: TextFile(Path(name), name) for name in recipe.named("file").values()},
            glossaries=glossaries,
            attacks={name: _earlier_attack(Path(name)) for name in recipe.named("job").values()},
            learned_from={base.model: base.train},
            validated_on={base.model: base.valid},
            earlier=[os.path.relpath(path, self.attempt) for path in earlier],
        )

    def record(self, event: Event) -> None:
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

    def tidy(self) -> None:
        for folder in (self.imported, *self.out.glob(f"attempt-*/{SCRATCH}")):
            shutil.rmtree(folder, ignore_errors=True)
        remove_drafts(self.out)

    def _lock(self) -> None:
        with suppress(OSError):  # some network file systems have no locks
            try:
                fcntl.flock(os.open(self.out, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)  # until the process ends
            except BlockingIOError:
                raise InputError(f"Another `tolmach run` is at work in {self.out}.") from None

    def _earlier_run(self, asked: Run) -> Run:
        try:
            run = Run.model_validate_json(self._record.read_bytes())
        except ValueError:
            run = None
        if run is None or run.format_version > FORMAT_VERSION:
            raise InputError(f"{self._record} is damaged, or from a newer release of Tolmach.")
        if run.recipe != asked.recipe:
            raise InputError(f"The run in {self.out} has another recipe. Give that one, or give --out a new folder.")
        if run.corpora_sha256 != asked.corpora_sha256:
            raise InputError(f"The corpora have changed since the run in {self.out} began, so it cannot go on.")
        return run

    def _write_record(self) -> None:
        with (draft := self.imported / self._record.name).open("w", encoding="utf-8") as file:
            file.write(self._run.model_dump_json(indent=2))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._record)

    def _link_best(self, path: str | None) -> None:
        if path is None:
            (self.out / "best").unlink(missing_ok=True)
        else:
            (link := self.imported / "best").symlink_to(os.path.normpath(f"{self.attempt.name}/{path}"))
            link.replace(self.out / "best")


def _earlier_attack(out: Path) -> EarlierAttack:
    """Any attempt that has come as far as its examples has written the same."""
    if (examples := next(out.glob(f"attempt-*/{ARTIFACTS}/{EXAMPLES}"), None)) is None:
        raise InputError(f"{out} is not the folder of an attack that `tolmach run` has finished.")
    return EarlierAttack(examples=examples, checkpoint=out / "best" if (out / "best").exists() else None)


def digests_of_run(checkpoint: Path) -> set[str]:
    """Return the digests of the corpora that the checkpoint's run has read, or none outside a run's folder."""
    record = checkpoint.resolve().parent.parent.parent / RECORD  # beside attempt-N/checkpoints/
    try:
        run = Run.model_validate_json(record.read_bytes())
    except (OSError, ValueError):
        return set()
    return {*run.corpora_sha256, *run.base_corpora_sha256}


def corpus_digest(corpus: Path) -> str:
    with (corpus / RECORDS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
