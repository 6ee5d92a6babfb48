"""What a route is given: the store, and a key that is good for the route."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tolmach.api import cookies
from tolmach.store import keys, sign_ins
from tolmach.store.installation import Store
from tolmach.store.tables import Key, Scope


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


Service = Annotated[Store, Depends(_store)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]

UNKNOWN_KEY = "This API key is unknown or has been revoked. Ask an admin for one."


def unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def key_of(store: Store, secret: str) -> Key | None:
    return store.remembered(keys.digest(secret), lambda db: keys.authenticate(db, secret))


def key_in_header(store: Service, bearer: Bearer) -> Key:
    if bearer is None:
        raise unauthorized("Send an API key in the header `Authorization: Bearer KEY`.")
    if key := key_of(store, bearer.credentials):
        return key
    raise unauthorized(UNKNOWN_KEY)


def caller(request: Request, store: Service, bearer: Bearer) -> Key:
    """The key in the header, or else the one that the browser has signed in with."""
    if bearer or not (token := cookies.session_token(request)):
        return key_in_header(store, bearer)
    cookies.require_own_origin(request)
    with store.transaction() as db:
        if key := sign_ins.authenticate(db, token):
            return key
    raise unauthorized("This sign-in has ended, or its key has been revoked. Sign in again.")


def _key_with(scope: Scope) -> Callable[[Key], Awaitable[Key]]:
    async def check(key: Annotated[Key, Depends(caller)]) -> Key:
        if not keys.allows(key, scope):
            held = ", ".join(key.scopes)
            raise HTTPException(403, f"This needs a key with the scope '{scope}', but this key has only: {held}.")
        return key

    return check


Admin = Annotated[Key, Depends(_key_with("admin"))]
MayTrain = Annotated[Key, Depends(_key_with("train"))]
MayRead = Annotated[Key, Depends(_key_with("read"))]
MayTranslate = Annotated[Key, Depends(_key_with("translate"))]
