"""Draft the revision that takes the last schema to `store/tables.py`: new_migration.py NUMBER MESSAGE."""

import sys
import tempfile
from typing import Literal

from alembic import command
from sqlalchemy import URL

from tolmach.store.sql.database import Database
from tolmach.store.sql.schema import alembic_config, is_declared, migrate
from tolmach.store.tables import Table, UtcDateTime


def render_item(kind: str, item: object, _context: object) -> str | Literal[False]:
    """Write our own column type as plain SQLAlchemy, because revisions must not import code that changes."""
    return "sa.DateTime(timezone=True)" if kind == "type" and isinstance(item, UtcDateTime) else False


def main(number: str, message: str) -> None:
    """Migrate a scratch database, and write its difference from the tables as the revision `number`."""
    with tempfile.TemporaryDirectory() as folder:
        database = Database(URL.create("sqlite", database=f"{folder}/draft.db"))
        migrate(database)
        with database.engine.connect() as connection:
            config = alembic_config(connection)
            config.attributes |= {
                "target_metadata": Table.metadata,
                "render_item": render_item,
                "include_name": is_declared,
            }
            config.set_main_option("file_template", "r%%(rev)s_%%(slug)s")
            command.revision(config, message, autogenerate=True, rev_id=number)


if __name__ == "__main__":
    main(*sys.argv[1:])
