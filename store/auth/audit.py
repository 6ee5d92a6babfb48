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
    """`by_job` is a job that has acted for the key which submitted it."""
    idempotency.record(db)  # an action that is audited is thereby safe to repeat
    facts = {"action": action, "subject": subject, "key_id": key.id}
    request_id = logs.context.get().get("request_id")
    db.add(AuditEntry(**facts, key_name=key.name, by_job=by_job, request_id=request_id, time=now(db)))

    def tell(_: Session) -> None:
        with logs.about(**facts, **({"job_id": subject} if action.startswith("job.") else {})):
            log.info("Recorded a change.")

    event.listen(db, "after_commit", tell, once=True)
