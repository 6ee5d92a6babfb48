"""Signing a browser in and out."""

from fastapi import APIRouter, Depends, Request, Response

from tolmach.api.auth import cookies, service
from tolmach.api.auth.dependencies import KeyInHeader, StoreDep
from tolmach.api.auth.metering import MeterDep
from tolmach.api.auth.schemas import Credentials, SessionView, SignInLinkView
from tolmach.store.auth import sign_ins

router = APIRouter(tags=["session"], dependencies=[Depends(cookies.require_same_origin)])


@router.post("/session", status_code=201)
def sign_in(
    credentials: Credentials, request: Request, response: Response, store: StoreDep, meter: MeterDep
) -> SessionView:
    """Sign a browser in, by setting a cookie that stands for an API key."""
    with store.transaction() as db:
        key, token = service.start_session(db, meter, credentials, cookies.session_token(request))
    cookies.set_session(request, response, token)
    return SessionView.of(key)


@router.get("/session")
def get_session(request: Request, store: StoreDep) -> SessionView | None:
    """Return the key that this browser is signed in with, or null if it is not signed in."""
    with store.transaction() as db:
        key = sign_ins.authenticate(db, cookies.session_token(request) or "")
    return SessionView.of(key) if key else None


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response, store: StoreDep) -> None:
    """End this browser's session, and delete its cookie."""
    with store.transaction() as db:
        sign_ins.end(db, cookies.session_token(request) or "")
    cookies.clear_session(request, response)


@router.post("/session/links", status_code=201)
def create_link(store: StoreDep, key: KeyInHeader) -> SignInLinkView:
    """Make a one-time token, with which the address `/#token=TOKEN` signs a browser in with this key.

    The key must be in the `Authorization` header. A session cannot ask, or it could renew itself for ever.
    """
    with store.transaction() as db:
        token, expires_at = sign_ins.create(db, key, "link")
    return SignInLinkView(token=token, expires_at=expires_at)
