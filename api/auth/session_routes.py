"""Signing a browser in and out."""

from datetime import datetime
from typing import Annotated, Self, get_args

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, model_validator

from tolmach.api.auth import cookies
from tolmach.api.auth.dependencies import UNKNOWN_KEY, StoreDep, key_in_header, unauthorized
from tolmach.api.auth.metering import MeterDep
from tolmach.api.http.schemas import LongText
from tolmach.ml.core.field_errors import field_error
from tolmach.ml.core.settings import Settings
from tolmach.store.auth import keys, sign_ins
from tolmach.store.tables import Key, Scope

router = APIRouter(tags=["session"], dependencies=[Depends(cookies.require_own_origin)])


class Credentials(Settings):
    key: LongText | None = None
    token: LongText | None = None
    """That of a one-time link, in place of a key."""

    @model_validator(mode="after")
    def _one_of_two(self) -> Self:
        if (self.key is None) == (self.token is None):
            raise field_error("Give a 'key' or a link's 'token'.")
        return self


class SessionView(BaseModel):
    key_id: str
    name: str
    allows: list[Scope]

    @classmethod
    def of(cls, key: Key) -> Self:
        return cls(key_id=key.id, name=key.name, allows=[scope for scope in get_args(Scope) if keys.allows(key, scope)])


class LinkView(BaseModel):
    token: str
    expires_at: datetime


@router.post("/session", status_code=201)
def sign_in(given: Credentials, request: Request, response: Response, store: StoreDep, meter: MeterDep) -> SessionView:
    """Set a cookie that stands for the key."""
    with store.transaction() as db:
        if given.key is not None:
            key, fault = keys.authenticate(db, given.key.strip()), UNKNOWN_KEY
        else:
            key = sign_ins.redeem(db, given.token or "")
            fault = (
                "This link has been used or has expired. Sign in with a key, or get a link from `tolmach keys link`."
            )
        if key is None:
            raise unauthorized(fault)
        meter.admit(key)
        if earlier := cookies.session_token(request):
            sign_ins.end(db, earlier)
        token, _ = sign_ins.create(db, key, "session")
    cookies.set_session(request, response, token)
    return SessionView.of(key)


@router.get("/session")
def get_session(request: Request, store: StoreDep) -> SessionView | None:
    """Null if this browser is not signed in."""
    with store.transaction() as db:
        key = sign_ins.authenticate(db, cookies.session_token(request) or "")
    return SessionView.of(key) if key else None


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response, store: StoreDep) -> None:
    with store.transaction() as db:
        sign_ins.end(db, cookies.session_token(request) or "")
    cookies.clear_session(request, response)


@router.post("/session/links", status_code=201)
def create_link(store: StoreDep, key: Annotated[Key, Depends(key_in_header)]) -> LinkView:
    """`/#token=TOKEN` signs one browser in with this key. A cookie cannot ask, or it could renew itself for ever."""
    with store.transaction() as db:
        token, expires_at = sign_ins.create(db, key, "link")
    return LinkView(token=token, expires_at=expires_at)
