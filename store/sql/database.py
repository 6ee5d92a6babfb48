"""Connections and transactions, and the few places where Postgres and SQLite differ."""

import sqlite3
import threading
import zlib
from contextlib import AbstractContextManager, closing, nullcontext
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    ColumnElement,
    Select,
    SQLColumnExpression,
    StaticPool,
    Text,
    cast,
    create_engine,
    event,
    false,
    func,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import InternalError, OperationalError
from sqlalchemy.orm import Session, sessionmaker

from tolmach.store.tables import Table, Worker

T = TypeVar("T")


# What a transaction raises when the database has gone away, or has given up on us. Trying again may work.
OUTAGES = (OperationalError, InternalError)


class Database:
    _watching: AbstractContextManager[object]

    def __init__(self, url: URL, patience_seconds: float = 15) -> None:
        """On Postgres, either end gives up on the other after `patience_seconds` of silence in a transaction."""
        if url.get_backend_name() == "sqlite":
            # The driver opens a transaction at the first write, so reads see each commit, as on Postgres.
            self.engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
            event.listen(self.engine, "connect", _configure_sqlite)
            # Its count of commits is one connection's own, and leaves out those which that one makes.
            self._watcher = create_engine(
                url, connect_args={"timeout": 30, "check_same_thread": False}, poolclass=StaticPool
            )
            self._stamp_query, self._watching = "PRAGMA data_version", threading.Lock()
        else:
            milliseconds = round(1000 * patience_seconds)
            network = {
                "connect_timeout": 5,
                "keepalives_idle": 5,
                "keepalives_interval": 5,
                "tcp_user_timeout": milliseconds,
            }
            self.engine = create_engine(url, connect_args=network, pool_pre_ping=True, hide_parameters=True)
            event.listen(self.engine, "connect", partial(_configure_postgres, milliseconds))
            self._watcher = create_engine(url, connect_args=network, isolation_level="AUTOCOMMIT")
            self._stamp_query, self._watching = "SELECT pg_current_snapshot()::text", nullcontext()
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)

    def transaction(self) -> AbstractContextManager[Session]:
        """Commits when the block ends, unless by an exception. Rows stay readable afterwards."""
        return self._sessions.begin()

    def commit_stamp(self) -> object:
        """Equal to an earlier one only if no process has committed a change since. It takes one bare query."""
        try:
            with self._watching, closing(self._watcher.raw_connection()) as connection:
                (cursor := connection.cursor()).execute(self._stamp_query)
                return cursor.fetchall()
        except (*OUTAGES, self._watcher.dialect.loaded_dbapi.Error):
            with self._watching:
                self._watcher.dispose()
            return object()  # the caller's own transaction will find out what is wrong

    def close(self) -> None:
        self.engine.dispose()
        self._watcher.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _configure_postgres(milliseconds: int, connection: DBAPIConnection, _record: object) -> None:
    # Or a worker that froze while it held its job's row would block the reconciler, and every cancel, for hours.
    connection.cursor().execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")
    connection.commit()


def now(db: Session) -> datetime:
    """The database's clock: the only one that all machines agree on."""
    if db.get_bind().dialect.name == "sqlite":
        return datetime.now(UTC)
    moment: datetime = db.execute(select(func.clock_timestamp())).scalar_one()
    return moment


def advisory_lock(db: Session, purpose: str) -> None:
    """Wait until no other transaction that has called this is open."""
    if db.get_bind().dialect.name == "sqlite":  # it has one writer at a time, so any write will do
        db.execute(update(Worker).where(false()).values(stopping=True))
    else:
        db.execute(select(func.pg_advisory_xact_lock(zlib.crc32(purpose.encode()))))


def insert_if_absent(db: Session, table: type[Table], **values: Any) -> None:
    dialect = sqlite if db.get_bind().dialect.name == "sqlite" else postgresql
    db.execute(dialect.insert(table).values(**values).on_conflict_do_nothing())


def contains(column: SQLColumnExpression[Any], text: str) -> ColumnElement[bool]:
    """Whether a JSON column has this in its stored form. Not by LIKE, which ignores case on SQLite."""
    return func.replace(stored := cast(column, Text), text, "") != stored


def page(db: Session, query: Select[T], limit: int, offset: int) -> tuple[list[T], int]:
    """Some of the query's rows, and the number of them all."""
    total = db.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return list(db.scalars(query.limit(limit).offset(offset))), total
