"""Who has changed what."""

from datetime import datetime

from fastapi import APIRouter
from sqlalchemy import select

from tolmach.api.auth.dependencies import Admin, StoreDep
from tolmach.api.http.schemas import Label, Limit, Offset, Page, View
from tolmach.store.auth.audit import Action
from tolmach.store.sql.database import page
from tolmach.store.tables import AuditEntry

router = APIRouter(tags=["keys"])


class AuditView(View):
    time: datetime
    action: str
    subject: str
    key_id: str
    key_name: str
    by_job: str | None
    request_id: str | None


@router.get("/audit")
def list_audit(
    store: StoreDep,
    _: Admin,
    action: Action | None = None,
    subject: Label | None = None,
    key: Label | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[AuditView]:
    """The newest first. Entries outlive what they are about."""
    exact = {"action": action, "subject": subject, "key_id": key}
    query = select(AuditEntry).filter_by(**{column: value for column, value in exact.items() if value})
    with store.transaction() as db:
        rows, total = page(db, query.order_by(AuditEntry.time.desc(), AuditEntry.id), limit, offset)
    return Page(items=[AuditView.model_validate(row) for row in rows], total=total)
