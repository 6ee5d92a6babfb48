"""A document's `split`, and its warnings with their codes and counts."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("documents", sa.Column("split", sa.Text(), server_default="auto", nullable=False))
    op.add_column("documents", sa.Column("warning_details", sa.JSON(), server_default="[]", nullable=False))
    op.add_column("documents", sa.Column("warning_counts", sa.JSON(), server_default="{}", nullable=False))
