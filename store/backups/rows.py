"""Copying every table from one database to another, of either kind."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, insert, select

from tolmach.store.sql import schema
from tolmach.store.sql.database import Database
from tolmach.store.tables import IdempotencyRecord, Job, SignIn, Table, Worker

_PASSING = {IdempotencyRecord.__tablename__, SignIn.__tablename__, Worker.__tablename__}
_ROWS_AT_ONCE = 1000


@contextmanager
def database_file(path: Path) -> Iterator[Database]:
    """Made, or brought to this release's schema."""
    with closing(Database(URL.create("sqlite", database=str(path)))) as database:
        schema.migrate(database)
        yield database


def copy_rows(source: Database, target: Connection) -> None:
    """As they all were at one moment. The caller commits."""
    with source.engine.connect() as reader:
        if reader.dialect.name == "sqlite":
            reader.exec_driver_sql("BEGIN")
        else:
            reader.execution_options(isolation_level="REPEATABLE READ")
        for table in Table.metadata.sorted_tables:
            if table.name in _PASSING:
                continue
            order = [Job.parent_id.is_not(None)] if table.name == Job.__tablename__ else []  # parents first
            rows = reader.execute(select(table).order_by(*order).execution_options(yield_per=_ROWS_AT_ONCE))
            for some in rows.mappings().partitions():
                target.execute(insert(table), [dict(row) for row in some])
