"""Writing thousands of rows at once.

SQLite's text index writes a segment for every statement, and Postgres's driver is slow to adapt many parameters. So
each statement here has many rows. The statements are raw SQL, and each row must name its project.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from tolmach.store.tables import Table

_SQLITE_PARAMETERS = 32_766  # that one statement may have
_SQLITE_CACHE_KILOBYTES = 64_000


def insert_rows(
    connection: Connection, table: type[Table], rows: Sequence[Mapping[str, Any]], on_conflict: str = ""
) -> None:
    """Insert rows that give the same columns, in their order. `on_conflict` is a clause in both databases' SQL."""
    if not rows:
        return
    names = list(rows[0])
    columns = ", ".join(map(connection.dialect.identifier_preparer.quote, names))
    head = f"INSERT INTO {table.__tablename__} ({columns})"
    if connection.dialect.name != "sqlite":
        records = f"SELECT {columns} FROM json_populate_recordset(NULL::{table.__tablename__}, %s)"
        document = json.dumps(rows, ensure_ascii=False, default=datetime.isoformat)
        connection.exec_driver_sql(f"{head} {records} {on_conflict}", (document,))
        return
    types = [table.__table__.c[name].type.dialect_impl(connection.dialect) for name in names]
    converters = dict(zip(names, (type_.bind_processor(connection.dialect) for type_ in types), strict=True))
    rows_at_once = _SQLITE_PARAMETERS // len(names)
    for start in range(0, len(rows), rows_at_once):
        chunk = rows[start : start + rows_at_once]
        values = [convert(row[name]) if convert else row[name] for row in chunk for name, convert in converters.items()]
        placeholders = ",".join([f"({','.join('?' * len(names))})"] * len(chunk))
        connection.exec_driver_sql(f"{head} VALUES {placeholders} {on_conflict}", tuple(values))


@contextmanager
def large_cache(connection: Connection) -> Iterator[None]:
    """Let SQLite keep the pages that a block changes, which it would otherwise write out many times over."""
    if connection.dialect.name != "sqlite":
        yield
        return
    usual_size = connection.exec_driver_sql("PRAGMA cache_size").scalar_one()
    connection.exec_driver_sql(f"PRAGMA cache_size = -{_SQLITE_CACHE_KILOBYTES}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA cache_size = {usual_size}")
