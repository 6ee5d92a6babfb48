"""The record of who has changed or exported what. An entry is committed with its change, or not at all."""

import logging
from typing import Literal

from sqlalchemy import event
from sqlalchemy.orm import Session

from tolmach.store import logs, tenancy
from tolmach.store.auth import idempotency
from tolmach.store.sql.database import now
from tolmach.store.tables import AuditEntry, Key, Loan

Action = Literal[
    "file.delete",
    "corpus.add",
    "corpus.export",
    "corpus.erase",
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
    "model.lend",
    "model.take_back",
    "model.give_back",
    "model.delete",
    "glossary.add",
    "glossary.edit",
    "glossary.delete",
    "memory.add",
    "memory.import",
    "memory.write",
    "memory.remove",
    "memory.accept",
    "memory.reject",
    "memory.default",
    "memory.export",
    "memory.delete",
    "document.delete",
    "key.create",
    "key.limit",
    "key.memories",
    "key.revoke",
    "member.add",
    "member.remove",
    "project.create",
    "project.limit",
    "project.delete",
    "person.remove",
    "person.restore",
]
# These belong to no project that lasts. They are recorded in `default`, where only operators see them.
INSTALLATION_ACTIONS: tuple[Action, ...] = ("project.delete", "person.remove", "person.restore")

log = logging.getLogger(__name__)


def note(db: Session, key: Key, action: Action, subject: str, by_job: str | None = None) -> None:
    """Add an entry to the audit log, in the transaction of the change that it records.

    `by_job` is the id of a job that has acted for the key which submitted it, as a gate does.
    """
    idempotency.record(db)  # an action that is audited is thereby safe to repeat
    fields = {"action": action, "subject": subject, "key_id": key.id}
    request_id = logs.context.get().get("request_id")
    fields["project"] = tenancy.DEFAULT_PROJECT if action in INSTALLATION_ACTIONS else tenancy.current()
    db.add(AuditEntry(**fields, key_name=key.name, by_job=by_job, request_id=request_id, time=now(db)))
    if action.startswith("job."):
        fields["job_id"] = subject

    def log_change(_: Session) -> None:
        with logs.with_fields(**fields):
            log.info("Recorded a change.")

    event.listen(db, "after_commit", log_change, once=True)


def note_for_lender(db: Session, loan: Loan, action: Action, subject: str) -> None:
    """Add an entry to a lender's audit log about what a borrower has done, in the name of the borrower's project."""
    actor = {"key_id": "", "key_name": f"the project {loan.borrower}"}
    db.add(AuditEntry(project=loan.project, action=action, subject=subject, time=now(db), **actor))
