"""API keys, their usage, and the audit record."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query

from tolmach.api.auth.dependencies import Admin, AnyKey, StoreDep
from tolmach.api.auth.metering import MeterDep
from tolmach.api.http.schemas import Label, Limit, Offset, Page, query_page
from tolmach.api.keys import service
from tolmach.api.keys.schemas import AuditView, CreatedKey, KeySettings, KeyView, NewKey, UsageView
from tolmach.store.auth.audit import Action

router = APIRouter(tags=["keys"])


@router.post("/keys", status_code=201)
def create_key(new_key: NewKey, store: StoreDep, admin: Admin) -> CreatedKey:
    """Create an API key. No other answer ever holds its secret."""
    with store.transaction() as db:
        return service.create(db, admin, new_key)


@router.get("/keys")
def list_keys(
    store: StoreDep,
    meter: MeterDep,
    _: Admin,
    people: Annotated[
        bool, Query(description="List instead the keys without secrets through which people act.")
    ] = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[KeyView]:
    """List the project's API keys, revoked ones too, the oldest first."""
    meter.flush()
    with store.snapshot() as db:
        return query_page(db, service.select_keys(people), partial(service.describe, db), limit, offset)


@router.patch("/keys/{id}")
def limit_key(id: Label, settings: KeySettings, store: StoreDep, admin: Admin) -> KeyView:
    """Change a key's limits or default memories. Null lifts a limit, and whatever is left out stays as it is."""
    with store.transaction() as db:
        return service.change(db, admin, id, settings)


@router.delete("/keys/{id}")
def revoke_key(id: Label, store: StoreDep, admin: Admin) -> KeyView:
    """Revoke a key. Its sign-ins, event streams, unfinished documents and download links end with it."""
    with store.transaction() as db:
        return service.revoke(db, admin, id)


@router.get("/usage")
def list_usage(
    store: StoreDep,
    meter: MeterDep,
    caller: AnyKey,
    key: Annotated[Label | None, Query(description="For an admin: the id of another key.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[UsageView]:
    """List the requests and characters that models have handled for this key, by month, the latest first."""
    service.require_self_or_admin(caller, key, "usage")
    meter.flush()
    with store.snapshot() as db:
        return query_page(db, service.select_usage(db, key or caller.id), UsageView.model_validate, limit, offset)


@router.get("/audit")
def list_audit(
    store: StoreDep,
    admin: Admin,
    action: Action | None = None,
    subject: Annotated[Label | None, Query(description="Only entries about the thing with this name or id.")] = None,
    key: Annotated[Label | None, Query(description="Only entries of the key with this id.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[AuditView]:
    """List who has changed or exported what, the newest first. An entry outlives what it is about."""
    query = service.select_audit_entries(admin, action, subject, key)
    with store.snapshot() as db:
        return query_page(db, query, AuditView.model_validate, limit, offset)
