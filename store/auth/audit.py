"""The record of who has changed or exported what. An entry is committed with its change, or not at all."""

import logging
from typing import Literal

from sqlalchemy import event
from sqlalchemy.orm import Session

from tolmach.store import logs
from tolmach.store.auth import idempotency
from tolmach.store.sql.database import now
from tolmach.store.tables import AuditEntry, Key

Action = Literal[
    "file.delete",
    "corpus.add",
    "corpus.export",
    "corpus.delete",
    "job.submit",
    "job.cancel",
    "job.resume",
    "job.free",
    "job.delete",
    "model.promote",
    "model.rollback",
    "model.default",
    "model.version",
    "model.export",
    "model.delete",
    "glossary.add",
    "glossary.delete",
    "document.delete",
    "key.create",
    "key.limit",
    "key.revoke",
]

log = logging.getLogger(__name__)


def note(db: Session, key: Key, action: Action, subject: str, by_job: str | None = None) -> None:
    """Add an entry to the audit log, in the transaction of the change that it records.

    `by_job` is the id of a job that has acted for the key which submitted it, as a gate does.
    """
    idempotency.record(db)  # an action that is audited is thereby safe to repeat
    fields = {"action": action, "subject": subject, "key_id": key.id}
    request_id = logs.context.get().get("request_id")
    db.add(AuditEntry(**fields, key_name=key.name, by_job=by_job, request_id=request_id, time=now(db)))
    if action.startswith("job."):
        fields["job_id"] = subject

    def log_change(_: Session) -> None:
        with logs.with_fields(**fields):
            log.info("Recorded a change.")

    event.listen(db, "after_commit", log_change, once=True)
