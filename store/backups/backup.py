"""Making a backup, while the service runs."""

import os
import tempfile
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from tolmach.store import contents
from tolmach.store.artifacts import job_root
from tolmach.store.backups.archive import ADMIN_KEY, ARTIFACTS, DATABASE, write_manifest
from tolmach.store.backups.rows import copy_rows, database_file
from tolmach.store.errors import SetupError
from tolmach.store.installation import Store
from tolmach.store.tables import Job

_TRIES = 3


def back_up(store: Store, destination: Path, passing: Collection[str]) -> list[str]:
    """Returns the storage keys that the installation itself has lost. The file appears whole or not at all.

    `passing` are the folders of an attempt that need no copy.
    """
    if destination.exists():
        raise SetupError(f"{destination} exists. Give a new name, so that nothing is overwritten.")
    if not destination.parent.is_dir():
        raise SetupError(f"There is no folder {destination.parent}.")
    for _ in range(_TRIES):
        with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".backup-") as scratch:
            missing = _write(store, draft := Path(scratch, "backup.zip"), passing)
            with store.transaction() as db:
                overtaken = set(missing) - set(contents.stored(db))  # pruned or deleted since the rows were read
            if not overtaken:
                draft.rename(destination)
                return missing
    raise SetupError(f"Files were pruned or deleted while they were being copied, {_TRIES} times. Try again later.")


def _write(store: Store, path: Path, passing: Collection[str]) -> list[str]:
    with database_file(path.with_name(DATABASE)) as copy:
        with copy.engine.begin() as target:
            copy_rows(store.database, target)
        with copy.transaction() as db:
            needed, job_ids = contents.stored(db), db.scalars(select(Job.id)).all()
    path.touch(mode=0o600)  # it holds the admin key, and everybody's texts
    with path.open("wb") as file:
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            write_manifest(archive)
            archive.write(path.with_name(DATABASE), DATABASE, zipfile.ZIP_DEFLATED)
            with suppress(FileNotFoundError):
                archive.write(store.settings.home / ADMIN_KEY, ADMIN_KEY)
            copier = _Copier(store.artifacts.root, archive)
            missing = [key for key in needed if not copier.add(store.artifacts.path(key))]
            for job_id in job_ids:  # logs and reports
                for own in store.artifacts.path(job_root(job_id)).glob("*/*"):
                    if own.name not in passing:
                        copier.add(own)
        os.fsync(file.fileno())
    return missing


class _Copier:
    def __init__(self, root: Path, archive: zipfile.ZipFile) -> None:
        self._root, self._archive = root, archive
        self._done: set[Path] = set()

    def add(self, place: Path) -> bool:
        """Whether all of it was there, from first to last."""
        try:
            for path in _files(place):
                if path not in self._done:
                    self._archive.write(path, f"{ARTIFACTS}/{path.relative_to(self._root).as_posix()}")
                    self._done.add(path)
        except FileNotFoundError:
            return False
        return place.exists()


def _files(place: Path) -> Iterator[Path]:
    if not place.is_dir():
        yield place
        return
    for own in sorted(place.iterdir()):
        if not own.name.startswith("."):  # a draft
            yield from _files(own)
