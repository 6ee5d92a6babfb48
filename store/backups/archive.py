"""The format of a backup: a zip archive of a home folder whose database is SQLite, whatever the installation's is."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sqlalchemy import URL, ColumnElement, Connection, RowMapping, func, insert, select, update

from tolmach.ml.core.archives import ZipArchive
from tolmach.store import tenancy
from tolmach.store.errors import SetupError
from tolmach.store.sql import schema
from tolmach.store.sql.bulk import insert_rows, large_cache
from tolmach.store.sql.database import Database
from tolmach.store.tables import (
    IdempotencyRecord,
    Job,
    MemoryEntry,
    MemoryTerm,
    Project,
    SignIn,
    Table,
    TokenBucket,
    Worker,
)

FORMAT_VERSION = 1

# The archive's members.
MANIFEST = "backup.json"
DATABASE = "tolmach.db"
ADMIN_KEY = "admin.key"
ARTIFACTS = "artifacts"

_TRANSIENT_TABLES = {
    IdempotencyRecord.__tablename__,
    SignIn.__tablename__,
    TokenBucket.__tablename__,
    Worker.__tablename__,
}
_LARGE_TABLES = {table.__tablename__: table for table in (MemoryEntry, MemoryTerm)}
_ORDERS: dict[str, ColumnElement[Any]] = {
    Job.__tablename__: Job.parent_id.is_not(None),  # parents first
    MemoryEntry.__tablename__: MemoryEntry.id.asc(),  # the text indexes take rising ids fastest
}
_ROWS_AT_ONCE = 1000


def write_manifest(archive: zipfile.ZipFile) -> None:
    """Add the member that says which format and which release the backup has."""
    archive.writestr(MANIFEST, json.dumps({"format_version": FORMAT_VERSION, "release": version("tolmach")}))


def require_readable(archive: ZipArchive) -> None:
    """Raise `SetupError` unless the archive is a backup in a format that this release knows."""
    not_a_backup = SetupError(f"{archive.name} is not a backup. Give a file that `tolmach backup` has made.")
    if not any(member.filename == DATABASE for member in archive.members):
        raise not_a_backup
    try:
        is_newer = json.loads(archive.read(MANIFEST))["format_version"] > FORMAT_VERSION
    except (LookupError, ValueError, TypeError, RecursionError):
        raise not_a_backup from None
    if is_newer:
        raise SetupError(f"{archive.name} is from a newer release of Tolmach. Upgrade to restore it.")


@contextmanager
def database_file(path: Path) -> Iterator[Database]:
    """Open a SQLite file with this release's schema. It is made if it is missing, and migrated if it is older."""
    with closing(Database(URL.create("sqlite", database=str(path)))) as database:
        schema.migrate(database)
        yield database


def copy_rows(source: Database, target: Connection) -> None:
    """Copy the rows of all lasting tables as they were at one moment, between either kind of database.

    The caller commits.
    """
    with source.engine.connect() as reader, large_cache(target):
        if reader.dialect.name == "sqlite":
            reader.exec_driver_sql("BEGIN")
        else:
            reader.execution_options(isolation_level="REPEATABLE READ")
        for table in Table.metadata.sorted_tables:
            if table.name in _TRANSIENT_TABLES:
                continue
            rows = reader.execute(
                select(table).order_by(_ORDERS.get(table.name)).execution_options(yield_per=_ROWS_AT_ONCE)
            )
            for chunk in rows.mappings().partitions():
                if table.name == Project.__tablename__:
                    _write_projects(target, chunk)
                elif table.name in _LARGE_TABLES:
                    insert_rows(target, _LARGE_TABLES[table.name], [dict(row) for row in chunk])
                else:
                    target.execute(insert(table), [dict(row) for row in chunk])
    if target.dialect.name != "sqlite":  # which moves its own counter past the ids that it is given
        sequence = func.pg_get_serial_sequence(MemoryEntry.__tablename__, "id")
        target.execute(select(func.setval(sequence, func.max(MemoryEntry.id))))


def _write_projects(target: Connection, rows: Sequence[RowMapping]) -> None:
    """Add the rows of projects. That of `default` replaces the one which every database has."""
    for row in rows:
        if row["name"] == tenancy.DEFAULT_PROJECT:
            target.execute(update(Project).filter_by(name=row["name"]).values(dict(row)))
        else:
            target.execute(insert(Project).values(dict(row)))
