"""Connections and transactions, and the few places where Postgres and SQLite differ."""

import sqlite3
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any, TypeVar

from sqlalchemy import URL, Select, create_engine, event, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session, sessionmaker

from tolmach.store.tables import Table

T = TypeVar("T")


class Database:
    def __init__(self, url: URL) -> None:
        if url.get_backend_name() == "sqlite":
            # The driver opens a transaction at the first write, so reads see each commit, as on Postgres.
            self.engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
            event.listen(self.engine, "connect", _configure_sqlite)
        else:
            self.engine = create_engine(
                url, connect_args={"connect_timeout": 5}, pool_pre_ping=True, hide_parameters=True
            )
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)

    def transaction(self) -> AbstractContextManager[Session]:
        """Commits when the block ends, unless by an exception. Rows stay readable afterwards."""
        return self._sessions.begin()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def now(db: Session) -> datetime:
    """The database's clock: the only one that all machines agree on."""
    if db.get_bind().dialect.name == "sqlite":
        return datetime.now(UTC)
    moment: datetime = db.execute(select(func.clock_timestamp())).scalar_one()
    return moment


def insert_if_absent(db: Session, table: type[Table], **values: Any) -> None:
    dialect = sqlite if db.get_bind().dialect.name == "sqlite" else postgresql
    db.execute(dialect.insert(table).values(**values).on_conflict_do_nothing())


def page(db: Session, query: Select[T], limit: int, offset: int) -> tuple[list[T], int]:
    """Some of the query's rows, and the number of them all."""
    total = db.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    return list(db.scalars(query.limit(limit).offset(offset))), total
