"""What a route asks for in its signature: the store, and a key that has the scope which the route needs."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tolmach.api.auth import cookies, model_access
from tolmach.api.auth.metering import meter_of
from tolmach.api.concurrency.coalescing import RequestCoalescer
from tolmach.store.auth import keys, sign_ins
from tolmach.store.installation import Store
from tolmach.store.tables import Key, Scope

UNKNOWN_KEY = "This API key is unknown or has been revoked. Ask an admin for one."


async def _store_of(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


StoreDep = Annotated[Store, Depends(_store_of)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def unauthorized(detail: str) -> HTTPException:
    """Return the 401 for a request without a valid key."""
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def authenticate(request: Request, bearer: Bearer) -> Key:
    """Return the key in the request's header, or else the one that its browser has signed in with. Or raise a 401."""
    token = None if bearer else cookies.session_token(request)
    if not token:
        return await authenticate_header(request, bearer)
    cookies.require_same_origin(request)
    key = await run_in_threadpool(_key_of_session, await _store_of(request), token)
    await _count_request(request, key)
    return key


async def authenticate_header(request: Request, bearer: Bearer) -> Key:
    """Return the key in the request's `Authorization` header, or raise a 401. A session cookie does not count."""
    if bearer is None:
        raise unauthorized("Send an API key in the header `Authorization: Bearer KEY`.")
    if key := await find_key(request, bearer.credentials):
        return key
    raise unauthorized(UNKNOWN_KEY)


async def find_key(request: Request, secret: str) -> Key | None:
    """Return the valid key that has this secret, if any, and count the request towards that key's rate limit."""
    store = await _store_of(request)
    digest = keys.digest(secret)
    lookups: RequestCoalescer[None, Key | None] = request.app.state.key_lookups

    def look_up(requests: list[None]) -> list[Key | None]:
        return [store.cached(digest, lambda db: keys.authenticate(db, secret))] * len(requests)

    key = await lookups.submit(digest, None, look_up)
    if key:
        await _count_request(request, key)
    return key


def _key_of_session(store: Store, token: str) -> Key:
    with store.transaction() as db:
        if key := sign_ins.authenticate(db, token):
            return key
    raise unauthorized("This sign-in has ended, or its key has been revoked. Sign in again.")


async def _count_request(request: Request, key: Key) -> None:
    """Count a request towards its key's rate limit, once, though a stream has its key checked again and again."""
    if not hasattr(request.state, "key_id"):
        request.state.key_id = key.id  # the log reads it too
        meter = await meter_of(request)
        meter.count_request(key)


def _key_with_scope(scope: Scope) -> Callable[[Request, Bearer], Awaitable[Key]]:
    """Return a dependency that gives the request's key, if that has the scope and may see what the path names."""

    async def authorize(request: Request, bearer: Bearer) -> Key:
        key = await authenticate(request, bearer)
        if not keys.allows(key, scope):
            scopes = ", ".join(key.scopes)
            raise HTTPException(403, f"This needs a key with the scope '{scope}', but this key has only: {scopes}.")
        if key.models and request.path_params:
            await run_in_threadpool(_require_access_to_path, await _store_of(request), key, request)
        return key

    return authorize


def _require_access_to_path(store: Store, key: Key, request: Request) -> None:
    """Refuse the model or the job in a route's path if it is not for this key. Done here, so no route can forget it."""
    path = request.scope["route"].path
    if "/models/{name}" in path:
        model_access.require_models(key, request.path_params["name"])
    if "/jobs/{id}" in path:
        with store.transaction() as db:
            model_access.require_job(db, key, request.path_params["id"])


AnyKey = Annotated[Key, Depends(authenticate)]
KeyInHeader = Annotated[Key, Depends(authenticate_header)]
Admin = Annotated[Key, Depends(_key_with_scope("admin"))]
MayTrain = Annotated[Key, Depends(_key_with_scope("train"))]
MayRead = Annotated[Key, Depends(_key_with_scope("read"))]
MayTranslate = Annotated[Key, Depends(_key_with_scope("translate"))]
