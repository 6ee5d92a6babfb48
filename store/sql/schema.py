"""Bringing a database to this release's schema, and checking that it is there."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DatabaseError

from tolmach.store.errors import SetupError
from tolmach.store.sql.database import Database

_MIGRATION_LOCK = int.from_bytes(b"tolmach")


def migrate(database: Database) -> None:
    """Apply the missing revisions in one transaction under a lock, so it is safe to interrupt or to run twice."""
    with _connected(database) as connection:
        if connection.dialect.name == "sqlite":
            # SQLite alters a table by replacing it, which the tables that refer to it would forbid.
            connection.detach()  # so that the pool never hands out this connection again
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if not _is_current(connection):
            command.upgrade(alembic_config(connection), "head")
        connection.commit()


def is_blank(database: Database) -> bool:
    """Return whether no revision has ever been applied to the database."""
    with _connected(database) as connection:
        return MigrationContext.configure(connection).get_current_revision() is None


def require_current(database: Database) -> None:
    """Raise `SetupError` unless the database has exactly this release's schema."""
    with _connected(database) as connection:
        if not _is_current(connection):
            raise SetupError("The database does not have this release's tables yet. Run `tolmach migrate`.")


def alembic_config(connection: Connection) -> Config:
    """Return the configuration with which Alembic's commands run our revisions on this connection."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("tolmach.migrations")).replace("%", "%%"))
    return config


def is_declared(name: str | None, _kind: str, _parents: object) -> bool:
    """Return whether `tables.py` declares what has this name. Only the revisions know the memories' text index."""
    return not (name or "").startswith("memory_index")


def _is_current(connection: Connection) -> bool:
    """Return whether the database is at the newest revision. Raise `SetupError` if it is at an unknown one."""
    scripts = ScriptDirectory.from_config(alembic_config(connection))
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in {script.revision for script in scripts.walk_revisions()}:
        raise SetupError("The database was migrated by a newer release of Tolmach. Upgrade to use it.")
    return revision == scripts.get_current_head()


@contextmanager
def _connected(database: Database) -> Iterator[Connection]:
    """Yield a connection, and turn the database's errors into a `SetupError`."""
    try:
        with database.engine.connect() as connection:
            yield connection
    except DatabaseError as error:
        reason = str(error.orig).splitlines()[0]
        raise SetupError(f"Cannot use the database {database.engine.url}: {reason}.") from error
