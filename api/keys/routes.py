"""API keys, their limits and their usage."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, HTTPException, Query
from pydantic import Field, model_validator
from sqlalchemy import select

from tolmach.api.auth.dependencies import Admin, AnyKey, StoreDep
from tolmach.api.auth.metering import MeterDep
from tolmach.api.http.schemas import Label, Limit, Offset, Page, View
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Integer, Settings
from tolmach.store.auth import audit, keys, revocation
from tolmach.store.errors import Conflict
from tolmach.store.model import models
from tolmach.store.sql.database import advisory_lock, page
from tolmach.store.tables import Key, Scope, Usage

router = APIRouter(tags=["keys"])


class KeyLimits(Settings):
    requests_per_minute: Integer | None = Field(None, ge=1, le=10**9)
    """To any route, counted by each API process. Null for no limit."""
    characters_per_month: Integer | None = Field(None, ge=0, le=10**15)
    """That models read for it in a calendar month (UTC). Null for no limit."""


class NewKey(KeyLimits):
    name: Label
    scopes: list[Scope] = Field(min_length=1, max_length=100)
    models: list[Label] = Field([], max_length=100)
    """The only models that this key may use and see. Without any, it may use all."""

    @model_validator(mode="after")
    def _admin_has_all_models(self) -> Self:
        if self.models and "admin" in self.scopes:
            raise field_error("An admin can make itself a key for any model. Leave 'models' out, or give other scopes.")
        return self


class KeyView(View):
    id: str
    name: str
    scopes: list[Scope]
    models: list[str]
    requests_per_minute: int | None
    characters_per_month: int | None
    characters: int  # this month's
    created_at: datetime
    revoked_at: datetime | None


class CreatedKey(KeyView):
    key: str


class UsageView(View):
    month: str
    requests: int
    characters: int


@router.post("/keys", status_code=201)
def create_key(new: NewKey, store: StoreDep, admin: Admin) -> CreatedKey:
    """The only answer that holds the key itself."""
    with store.transaction() as db:
        advisory_lock(db, "pins")  # or a model could be deleted this moment
        chosen = [models.get(db, name).name for name in new.models]
        key, secret = keys.create(
            db, new.name, new.scopes, chosen, **new.model_dump(include=set(KeyLimits.model_fields))
        )
        audit.note(db, admin, "key.create", key.id)
        return CreatedKey(key=secret, **KeyView.model_validate(key).model_dump())


@router.get("/keys")
def list_keys(store: StoreDep, meter: MeterDep, _: Admin, limit: Limit = 100, offset: Offset = 0) -> Page[KeyView]:
    meter.store()
    with store.transaction() as db:
        rows, total = page(db, select(Key).order_by(Key.created_at, Key.id), limit, offset)
    return Page(items=[KeyView.model_validate(row) for row in rows], total=total)


@router.patch("/keys/{id}")
def limit_key(id: Label, limits: KeyLimits, store: StoreDep, admin: Admin) -> KeyView:
    """A limit that is left out stays as it is."""
    if id == keys.OPERATOR_KEY_ID:
        raise Conflict("The operator's admin key has no limits, so that it can always lift another's.")
    with store.transaction() as db:
        key = keys.get(db, id)
        for name, value in limits.model_dump(exclude_unset=True).items():
            setattr(key, name, value)
        audit.note(db, admin, "key.limit", id)
        return KeyView.model_validate(key)


@router.delete("/keys/{id}")
def revoke_key(id: Label, store: StoreDep, admin: Admin) -> KeyView:
    """Its sign-ins, event streams, unfinished documents and download links end with it."""
    with store.transaction() as db:
        audit.note(db, admin, "key.revoke", id)
        return KeyView.model_validate(revocation.revoke(db, id))


@router.get("/usage")
def list_usage(
    store: StoreDep,
    meter: MeterDep,
    caller: AnyKey,
    key: Annotated[Label | None, Query(description="For an admin: the id of another key.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Page[UsageView]:
    """What models have done for this key, the latest month first."""
    if key not in {None, caller.id} and not keys.allows(caller, "admin"):
        raise HTTPException(403, "The usage of another key needs the scope 'admin'.")
    meter.store()
    with store.transaction() as db:
        months = select(Usage).filter_by(key_id=keys.get(db, key or caller.id).id).order_by(Usage.month.desc())
        rows, total = page(db, months, limit, offset)
    return Page(items=[UsageView.model_validate(row) for row in rows], total=total)
