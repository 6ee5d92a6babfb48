"""API keys."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import select

from tolmach.api.access import Admin, Service
from tolmach.api.documents import Label, Limit, Offset, Page, View
from tolmach.ml.recipes.base import Settings
from tolmach.store import keys, models
from tolmach.store.database import page
from tolmach.store.tables import Key, Scope

router = APIRouter(tags=["keys"])


class NewKey(Settings):
    name: Label
    scopes: list[Scope] = Field(min_length=1)
    models: list[Label] = Field([], max_length=100)
    """Models that this key gets for their languages, in place of the defaults."""


class KeyView(View):
    id: str
    name: str
    scopes: list[Scope]
    models: list[str]
    characters: int
    created_at: datetime
    revoked_at: datetime | None


class CreatedKey(KeyView):
    key: str


@router.post("/keys", status_code=201)
def create_key(new: NewKey, store: Service, _: Admin) -> CreatedKey:
    """The only answer that holds the key itself."""
    with store.transaction() as db:
        key, secret = keys.create(db, new.name, new.scopes, [models.get(db, name).name for name in new.models])
    return CreatedKey(key=secret, **KeyView.model_validate(key).model_dump())


@router.get("/keys")
def list_keys(store: Service, _: Admin, limit: Limit = 100, offset: Offset = 0) -> Page[KeyView]:
    with store.transaction() as db:
        rows, total = page(db, select(Key).order_by(Key.created_at, Key.id), limit, offset)
    return Page(items=[KeyView.model_validate(row) for row in rows], total=total)


@router.delete("/keys/{id}")
def revoke_key(id: Label, store: Service, _: Admin) -> KeyView:
    with store.transaction() as db:
        return KeyView.model_validate(keys.revoke(db, id))
