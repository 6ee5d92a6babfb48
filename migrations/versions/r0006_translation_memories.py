"""Translation memories, with their text index; the segments of documents, for review; and glossaries that change."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0006"
down_revision = "0005"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create_memories()
    _create_entries()
    _create_text_index()
    op.add_column("keys", sa.Column("memories", sa.JSON(), server_default="[]", nullable=False))
    for table in ("corpora", "jobs"):
        op.add_column(table, sa.Column("memory_corpus_ids", sa.JSON(), server_default="[]", nullable=False))
    _create_imports()
    _create_suggestions()
    _create_review_tallies()
    _extend_documents()
    _store_glossaries_as_tables()
    _create_glossary_snapshots()


def _create_memories() -> None:
    _create_owned_table(
        "memories",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source_language", sa.Text(), nullable=False),
        sa.Column("target_language", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("changed_at", TIME),
        sa.Column("chosen_at", TIME),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_memories")),
        sa.UniqueConstraint("project", "name", name=op.f("uq_memories_project_name")),
    )


def _create_entries() -> None:
    _create_owned_table(
        "memory_entries",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("memory_id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("corpus_id", sa.Text()),
        sa.Column("updated_at", TIME, nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
        sa.Column("literal_in_context", sa.BigInteger(), nullable=False),
        sa.Column("literal", sa.BigInteger(), nullable=False),
        sa.Column("pattern_in_context", sa.BigInteger(), nullable=False),
        sa.Column("pattern", sa.BigInteger(), nullable=False),
        sa.Column("length", sa.SmallInteger(), nullable=False),
        sa.Column("sampled", sa.Boolean(), nullable=False),
        sa.Column("terms", ARRAY(sa.BigInteger()).with_variant(sa.Text(), "sqlite"), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_memory_entries")),
        sa.UniqueConstraint(
            "literal_in_context", "memory_id", name=op.f("uq_memory_entries_literal_in_context_memory_id")
        ),
        _foreign_key("memory_entries", "memory_id", "memories"),
        sqlite_autoincrement=True,
    )
    for column in ("literal", "pattern_in_context", "pattern", "memory_id"):
        _create_index("memory_entries", column, "updated_at", "id")
    _create_index("memory_entries", "corpus_id")
    _create_owned_table(
        "memory_terms",
        sa.Column("memory_id", sa.Text(), nullable=False),
        sa.Column("term", sa.BigInteger(), nullable=False),
        sa.Column("entries", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("memory_id", "term", name=op.f("pk_memory_terms")),
        _foreign_key("memory_terms", "memory_id", "memories"),
        sqlite_with_rowid=False,
    )


def _create_text_index() -> None:
    """Index the entries' terms. An entry's terms never change, so SQLite needs no trigger for updates.

    A later revision that has SQLite copy `memory_entries` must create the triggers again.
    """
    if op.get_bind().dialect.name != "sqlite":
        # With `fastupdate`, every probe would read through the list of pending rows.
        op.execute("CREATE INDEX memory_index ON memory_entries USING gin (terms) WITH (fastupdate = off)")
        return
    op.execute("CREATE VIRTUAL TABLE memory_index USING fts5(terms, content='', detail=none, columnsize=0)")
    op.execute(
        """
        CREATE TRIGGER memory_index_insert AFTER INSERT ON memory_entries BEGIN
            INSERT INTO memory_index (rowid, terms) VALUES (new.id * 256 + new.length, new.terms);
        END
        """
    )
    op.execute(
        """
        CREATE TRIGGER memory_index_delete AFTER DELETE ON memory_entries BEGIN
            INSERT INTO memory_index (memory_index, rowid, terms)
            VALUES ('delete', old.id * 256 + old.length, old.terms);
        END
        """
    )


def _create_imports() -> None:
    _create_owned_table(
        "memory_imports",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("memory_id", sa.Text(), nullable=False),
        sa.Column("corpora", sa.JSON(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("total", sa.BigInteger()),
        sa.Column("written", sa.BigInteger(), nullable=False),
        sa.Column("report", sa.JSON()),
        sa.Column("error", sa.Text()),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.BigInteger(), nullable=False),
        sa.Column("lease_expires_at", TIME),
        sa.Column("last_sent_at", TIME, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("finished_at", TIME),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_memory_imports")),
        _foreign_key("memory_imports", "memory_id", "memories"),
        _foreign_key("memory_imports", "key_id", "keys"),
    )
    _create_index("memory_imports", "project")
    _create_index("memory_imports", "memory_id")
    _create_index("memory_imports", "state")


def _create_suggestions() -> None:
    _create_owned_table(
        "memory_suggestions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("memory_id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_memory_suggestions")),
        _foreign_key("memory_suggestions", "memory_id", "memories"),
        _foreign_key("memory_suggestions", "key_id", "keys"),
    )
    _create_index("memory_suggestions", "project")
    _create_index("memory_suggestions", "memory_id")


def _create_review_tallies() -> None:
    _create_owned_table(
        "review_tallies",
        sa.Column("memory_id", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("segments", sa.BigInteger(), nullable=False),
        sa.Column("unchanged", sa.BigInteger(), nullable=False),
        sa.Column("edits", sa.BigInteger(), nullable=False),
        sa.Column("words", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("memory_id", "day", "origin", name=op.f("pk_review_tallies")),
        _foreign_key("review_tallies", "memory_id", "memories"),
    )
    _create_index("review_tallies", "project")


def _extend_documents() -> None:
    op.add_column("documents", sa.Column("glossary_languages", sa.JSON()))
    op.add_column("documents", sa.Column("memory_id", sa.Text()))
    op.add_column("documents", sa.Column("num_segments", sa.BigInteger()))
    op.add_column("documents", sa.Column("num_reviewed", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("documents", sa.Column("revision", sa.BigInteger(), server_default="0", nullable=False))
    _create_owned_table(
        "document_segments",
        sa.Column("document_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("is_context_match", sa.Boolean(), nullable=False),
        sa.Column("first_form", sa.BigInteger(), nullable=False),
        sa.Column("has_warnings", sa.Boolean(), nullable=False),
        sa.Column("line", sa.BigInteger(), nullable=False),
        sa.Column("unit", sa.Text()),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("placement", sa.JSON(), nullable=False),
        sa.Column("matches", sa.JSON(), nullable=False),
        sa.Column("terms", sa.JSON(), nullable=False),
        sa.Column("warnings", sa.JSON(), nullable=False),
        sa.Column("reviewer", sa.Text()),
        sa.Column("reviewed_at", TIME),
        sa.PrimaryKeyConstraint("document_id", "number", name=op.f("pk_document_segments")),
        _foreign_key("document_segments", "document_id", "documents", ondelete="CASCADE"),
    )
    _create_index("document_segments", "document_id", "confidence", "number")


def _store_glossaries_as_tables() -> None:
    """Turn each glossary's pairs into one table of one direction, which forbids nothing."""
    op.add_column("glossaries", sa.Column("tables", sa.JSON()))
    op.add_column("glossaries", sa.Column("directions", sa.JSON()))
    op.add_column("glossaries", sa.Column("multilingual", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("glossaries", sa.Column("revision", sa.BigInteger(), server_default="1", nullable=False))
    plain_columns = [sa.column(name, sa.Text()) for name in ("id", "source_language", "target_language")]
    json_columns = [sa.column(name, sa.JSON()) for name in ("entries", "tables", "directions")]
    glossaries = sa.table("glossaries", *plain_columns, *json_columns, sa.column("size"))
    connection = op.get_bind()
    heads = sa.select(glossaries.c.id, glossaries.c.source_language, glossaries.c.target_language, glossaries.c.size)
    for glossary_id, source, target, size in connection.execute(heads).all():
        is_glossary = glossaries.c.id == glossary_id
        entries = connection.execute(sa.select(glossaries.c.entries).where(is_glossary)).scalar_one()
        table = {"languages": [source, target], "multilingual": False, "rows": [[pair, []] for pair in entries]}
        direction = {"source_language": source, "target_language": target, "size": size}
        connection.execute(glossaries.update().where(is_glossary).values(tables=[table], directions=[direction]))
    with op.batch_alter_table("glossaries") as batch:
        batch.alter_column("tables", nullable=False)
        batch.alter_column("directions", nullable=False)
        batch.drop_column("entries")


def _create_glossary_snapshots() -> None:
    _create_owned_table(
        "glossary_snapshots",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("glossary_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("tables", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "glossary_id", name=op.f("pk_glossary_snapshots")),
        _foreign_key("glossary_snapshots", "job_id", "jobs", ondelete="CASCADE"),
        _foreign_key("glossary_snapshots", "glossary_id", "glossaries", ondelete="CASCADE"),
    )
    _create_index("glossary_snapshots", "project")
    _create_index("glossary_snapshots", "glossary_id")


def _foreign_key(table: str, column: str, other_table: str, ondelete: str | None = None) -> sa.ForeignKeyConstraint:
    name = op.f(f"fk_{table}_{column}")
    return sa.ForeignKeyConstraint([column], [f"{other_table}.id"], name=name, ondelete=ondelete)


def _create_index(table: str, *columns: str) -> None:
    op.create_index(op.f(f"ix_{table}_{'_'.join(columns)}"), table, list(columns))


def _create_owned_table(name: str, *parts: sa.schema.SchemaItem, **options: bool) -> None:
    op.create_table(
        name,
        sa.Column("project", sa.Text(), nullable=False),
        *parts,
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name=op.f(f"fk_{name}_project")),
        if_not_exists=None,
        **options,
    )
