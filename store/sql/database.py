"""Connections and transactions, and the few places where Postgres and SQLite differ."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Select, StaticPool, create_engine, event, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import DBAPIError, InternalError, OperationalError
from sqlalchemy.orm import Session, sessionmaker

from tolmach.store.sql.isolation import ProjectSession
from tolmach.store.tables import Table

T = TypeVar("T")

# What a transaction raises when the database has gone away, or has given up on us. Trying again may work.
OUTAGES = (OperationalError, InternalError)


class Database:
    """The connections to one Postgres or SQLite database."""

    _stamp_lock: AbstractContextManager[object]

    def __init__(self, url: URL, patience_seconds: float = 15) -> None:
        """Prepare to connect. On Postgres, either end gives up a transaction after `patience_seconds` of silence."""
        if url.get_backend_name() == "sqlite":
            # The driver opens a transaction at the first write, so reads see each commit, as on Postgres.
            self.engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
            event.listen(self.engine, "connect", _configure_sqlite)
            # `data_version` belongs to one connection, and leaves out that connection's own commits.
            self._stamp_engine = create_engine(
                url, connect_args={"timeout": 30, "check_same_thread": False}, poolclass=StaticPool
            )
            self._stamp_query = "PRAGMA data_version"
            self._stamp_lock = threading.Lock()
            self._look_up_engine = self.engine
        else:
            milliseconds = round(1000 * patience_seconds)
            timeouts = {
                "connect_timeout": 5,
                "keepalives_idle": 5,
                "keepalives_interval": 5,
                "tcp_user_timeout": milliseconds,
            }
            self.engine = create_engine(url, connect_args=timeouts, pool_pre_ping=True, hide_parameters=True)
            event.listen(self.engine, "connect", partial(_configure_postgres, milliseconds))
            self._stamp_engine = create_engine(
                url, connect_args=timeouts, isolation_level="AUTOCOMMIT", hide_parameters=True
            )
            self._stamp_query = "SELECT pg_current_snapshot()::text"
            self._stamp_lock = nullcontext()
            self._look_up_engine = self._stamp_engine
            event.listen(self._look_up_engine, "connect", _configure_look_ups)
        self._sessions = sessionmaker[Session](self.engine, class_=ProjectSession, expire_on_commit=False)

    def transaction(self) -> AbstractContextManager[Session]:
        """Open a transaction, which commits when its block ends without an exception. Its rows stay readable."""
        return self._sessions.begin()

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """Open a transaction that cannot write, and whose queries all see the database as its first one does.

        In any other transaction, a row that one query has found may be deleted before the next.
        """
        with self.transaction() as db:
            if not is_sqlite(db):
                db.connection(execution_options={"isolation_level": "REPEATABLE READ", "postgresql_readonly": True})
                yield db
                return
            connection = db.connection()
            connection.exec_driver_sql("BEGIN")
            connection.exec_driver_sql("PRAGMA query_only = ON")
            try:
                yield db
                db.flush()  # so that a changed row is refused too
            finally:
                connection.exec_driver_sql("PRAGMA query_only = OFF")

    def look_up(self, read: Callable[[Connection], T]) -> T:
        """Return what a function reads by raw SQL through indexes. Each of its statements sees the latest commit.

        On Postgres this saves the trips that test a connection and begin and end a transaction. If the connection turns
        out to be lost, the function is called once more.
        """
        try:
            with self._look_up_engine.connect() as connection:
                return read(connection)
        except DBAPIError as error:
            if not error.connection_invalidated:
                raise
        with self._look_up_engine.connect() as connection:
            return read(connection)

    def commit_stamp(self) -> object:
        """Return a value that equals the last one only if no process has committed a change since then."""
        try:
            with self._stamp_lock, closing(self._stamp_engine.raw_connection()) as connection:
                cursor = connection.cursor()
                cursor.execute(self._stamp_query)
                return cursor.fetchall()
        except (*OUTAGES, self._stamp_engine.dialect.loaded_dbapi.Error):
            with self._stamp_lock:
                self._stamp_engine.dispose()
            return object()  # the caller's own transaction will find out what is wrong

    def purge_deleted_rows(self) -> bool:
        """Leave no byte of a deleted row in SQLite's files. Return False if a reader still holds the log.

        Postgres is left to its own vacuum, because a full one would lock every reader out.
        """
        if self.engine.dialect.name != "sqlite":
            return True
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            # The memories' text index keeps the terms of deleted entries until it is merged.
            connection.exec_driver_sql("INSERT INTO memory_index (memory_index) VALUES ('optimize')")
            # `secure_delete` alone would miss the pages that were freed while it was off.
            connection.exec_driver_sql("VACUUM")
            is_busy, _, _ = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()
        return not is_busy

    def close(self) -> None:
        """Close all idle connections."""
        self.engine.dispose()
        self._stamp_engine.dispose()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # deleted rows are overwritten with zeros


def _configure_postgres(milliseconds: int, connection: DBAPIConnection, _record: object) -> None:
    # Without this, a worker that froze with its job's row locked would block the reconciler and every cancel for hours.
    connection.cursor().execute(f"SET idle_in_transaction_session_timeout = {milliseconds}")
    connection.commit()


def _configure_look_ups(connection: DBAPIConnection, _record: object) -> None:
    # Postgres would otherwise scan a table to meet a `LIMIT` early, and spend longer on planning than on reading.
    for setting in ("enable_seqscan = off", "jit = off", "plan_cache_mode = force_generic_plan"):
        connection.cursor().execute(f"SET {setting}")
    connection.commit()


def is_sqlite(db: Session) -> bool:
    """Return whether the session's database is SQLite, and not Postgres."""
    return db.get_bind().dialect.name == "sqlite"


def now(db: Session) -> datetime:
    """Return the time by the database's clock, which is the only one that all machines agree on."""
    if is_sqlite(db):
        return datetime.now(UTC)
    moment: datetime = db.execute(select(func.clock_timestamp())).scalar_one()
    return moment


def insert_if_absent(db: Session, table: type[Table], **values: Any) -> None:
    """Insert a row, unless that would break a primary key or a unique constraint."""
    dialect = sqlite if is_sqlite(db) else postgresql
    db.execute(dialect.insert(table).values(**values).on_conflict_do_nothing())


def page(db: Session, query: Select[T], limit: int, offset: int) -> tuple[list[T], int]:
    """Return one page of the query's rows, and the number of rows on all pages."""
    total = db.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return list(db.scalars(query.limit(limit).offset(offset))), total
