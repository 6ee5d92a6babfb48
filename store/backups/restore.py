"""Filling an empty installation from a backup, of this release or an earlier one."""

import shutil
from pathlib import Path

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from tolmach.ml.core.archives import SizeLimit, open_zip
from tolmach.ml.core.errors import InputError
from tolmach.store import tenancy
from tolmach.store.auth import keys
from tolmach.store.backups.archive import ADMIN_KEY, ARTIFACTS, DATABASE, copy_rows, database_file, require_readable
from tolmach.store.errors import SetupError
from tolmach.store.installation import Store
from tolmach.store.jobs import attempts
from tolmach.store.sql.locks import advisory_lock
from tolmach.store.tables import (
    Allocation,
    Corpus,
    DocumentTask,
    File,
    Glossary,
    Job,
    Key,
    Member,
    MemoryImport,
    Person,
    Project,
    TranslationMemory,
    new_id,
)


@tenancy.across_projects()
def restore_backup(store: Store, backup: Path) -> None:
    """Fill an empty database and home folder with all of a backup, or, if anything fails, with nothing."""
    with store.transaction() as db:
        _require_empty(db, store)
    unpacked = store.artifacts.draft(f"restore-{new_id()}")  # on the artifacts' own disk, from where they can move
    moved_keys: list[str] = []
    try:
        unpack(store, backup, unpacked)
        with database_file(unpacked / DATABASE) as copy:
            with copy.transaction() as db:
                _release_work(db)
            with store.transaction() as db:
                advisory_lock(db, "restore")
                _require_empty(db, store)  # again, because unpacking takes its time
                db.execute(delete(Key))  # the operator's, if the service has been started once
                copy_rows(copy, db.connection())
                for folder in (unpacked / ARTIFACTS).glob("*"):
                    folder.rename(store.artifacts.path(folder.name))
                    moved_keys.append(folder.name)
    except BaseException:
        store.artifacts.remove(moved_keys)
        raise
    else:
        key_file = unpacked / ADMIN_KEY
        if key_file.exists():
            key_file.chmod(0o600)
            shutil.move(key_file, store.settings.home / ADMIN_KEY)
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)


def _require_empty(db: Session, store: Store) -> None:
    """Raise `SetupError` if the installation holds anything but the operator's key."""
    tables = (File, Corpus, Job, Glossary, TranslationMemory, DocumentTask, Member, Person)
    queries = [select(table.id) for table in tables]
    queries.append(select(Key.id).where(Key.id != keys.OPERATOR_KEY_ID))
    queries.append(select(Project.name).where(Project.name != tenancy.DEFAULT_PROJECT))
    if any(db.scalar(query.limit(1)) for query in queries):
        raise SetupError("The database is in use, and a restore overwrites nothing. Name an empty one.")
    # `lost+found` is the file system's own, if the artifacts have a disk to themselves.
    if any(path.name != "lost+found" for path in store.artifacts.root.glob("[!.]*")):
        raise SetupError(
            f"{store.artifacts.root} is in use, and a restore overwrites nothing. Name a new TOLMACH_HOME."
        )


def unpack(store: Store, backup: Path, folder: Path) -> None:
    """Write a backup's files into `folder`. Raise `SetupError` if it is damaged, is none, or does not fit the disk."""
    limit = SizeLimit(store.artifacts.free_bytes(), "The disk has no more free: make room on it first.")
    try:
        with open_zip(backup, str(backup), limit, kind="backup") as archive:
            require_readable(archive)
            archive.extract_all(folder)
    except InputError as error:
        raise SetupError(str(error)) from None


def _release_work(db: Session) -> None:
    """Put the jobs, imports and documents that were under way back into their queues, as after a clean stop."""
    for job in db.scalars(select(Job).where(Job.state == "running", ~Job.supervising)).all():
        attempts.finish(db, job, "interrupted")
    db.execute(update(Allocation).values(released=True))
    for table in (Corpus, DocumentTask, MemoryImport):
        db.execute(update(table).values(lease_expires_at=None))
