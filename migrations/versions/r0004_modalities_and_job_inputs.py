"""The modality of corpora and versions."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _add_modalities()


def _add_modalities() -> None:
    """Add the columns, and mark as images what has no language. A corpus also lacks one until it has been imported."""
    for table in ("corpora", "versions"):
        op.add_column(table, sa.Column("modality", sa.Text(), server_default="text", nullable=False))
    without_languages = "source_language = '' AND COALESCE(target_language, '') = ''"
    op.execute(f"UPDATE corpora SET modality = 'image' WHERE state = 'ready' AND {without_languages}")
    op.execute(f"UPDATE versions SET modality = 'image' WHERE {without_languages}")
