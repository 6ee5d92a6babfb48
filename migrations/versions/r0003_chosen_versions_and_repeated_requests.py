"""Who has chosen a served version, versions that users pick, split validation corpora, refunds and retries."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_idempotency_records()
    op.add_column("usage", sa.Column("refunded", sa.BigInteger(), server_default="0", nullable=False))

    op.add_column("jobs", sa.Column("splits_validation", sa.Boolean(), server_default=sa.true(), nullable=False))
    op.execute("UPDATE jobs SET splits_validation = false WHERE resolved_recipe IS NOT NULL")

    with op.batch_alter_table("versions") as versions:
        versions.add_column(sa.Column("picked", sa.Boolean(), server_default=sa.false(), nullable=False))
        versions.drop_constraint(op.f("uq_versions_job_id"), type_="unique")
        versions.create_index(op.f("ix_versions_job_id"), ["job_id"])

    op.add_column("models", sa.Column("promoted", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("models", sa.Column("ready_at", sa.DateTime(timezone=True), nullable=True))
    op.execute(
        """
        UPDATE models SET promoted = true WHERE EXISTS (
            SELECT 1 FROM audit
            WHERE audit.action IN ('model.promote', 'model.rollback') AND audit.time >= models.created_at
            AND audit.subject = models.name || ':' || models.served_version
        )
        """
    )
    _replace_unfinished_versions()
    # By their age, so that a finished default stays the default.
    op.execute(
        """
        UPDATE models SET ready_at = created_at WHERE EXISTS (
            SELECT 1 FROM versions WHERE model_name = models.name AND number = models.served_version AND sealed
        )
        """
    )


def _replace_unfinished_versions() -> None:
    """Where nobody has chosen a served version that is unfinished, serve the first finished one without a gate."""
    successors = sa.text(
        """
        SELECT models.name, finished.number, jobs.recipe FROM models
        JOIN versions AS served ON served.model_name = models.name AND served.number = models.served_version
        JOIN versions AS finished ON finished.model_name = models.name AND finished.sealed
        JOIN jobs ON jobs.id = finished.job_id
        WHERE NOT models.promoted AND NOT served.sealed
        AND CAST(finished.directions AS TEXT) = CAST(served.directions AS TEXT)
        AND CAST(finished.fields AS TEXT) = CAST(served.fields AS TEXT)
        ORDER BY finished.number DESC
        """
    ).columns(recipe=sa.JSON)
    serve = sa.text("UPDATE models SET served_version = :number WHERE name = :name")
    for name, number, recipe in op.get_bind().execute(successors).all():
        if not recipe.get("gate"):
            op.execute(serve.bindparams(name=name, number=number))


def _add_idempotency_records() -> None:
    op.create_table(
        "idempotency_records",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("nonce", sa.Text(), nullable=False),
        sa.Column("status", sa.BigInteger(), nullable=True),
        sa.Column("answer", sa.LargeBinary(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_idempotency_records")),
    )
    op.create_index(op.f("ix_idempotency_records_created_at"), "idempotency_records", ["created_at"])
