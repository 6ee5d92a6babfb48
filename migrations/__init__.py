"""Alembic revisions: one history for Postgres and SQLite."""
