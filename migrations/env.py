"""Alembic's entry point. `store.schema` hands it a connection that is already in a transaction."""

from alembic import context

context.configure(**context.config.attributes, render_as_batch=True)  # SQLite alters a table by copying it
context.run_migrations()
