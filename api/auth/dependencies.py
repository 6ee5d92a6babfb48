"""What a route is given: the store, and a key that is good for the route."""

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


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


StoreDep = Annotated[Store, Depends(_store)]
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]

UNKNOWN_KEY = "This API key is unknown or has been revoked. Ask an admin for one."


def unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


async def key_of(request: Request, secret: str) -> Key | None:
    store, digest = await _store(request), keys.digest(secret)
    checks: RequestCoalescer[None, Key | None] = request.app.state.key_checks

    def check(askers: list[None]) -> list[Key | None]:
        return [store.remembered(digest, lambda db: keys.authenticate(db, secret))] * len(askers)

    key = await checks.join(digest, None, check)
    return key and await _admitted(request, key)


async def _admitted(request: Request, key: Key) -> Key:
    if not hasattr(request.state, "key_id"):  # a stream has its key checked again and again, but is one request
        request.state.key_id = key.id  # for the log too
        (await meter_of(request)).admit(key)
    return key


async def key_in_header(request: Request, bearer: Bearer) -> Key:
    if bearer is None:
        raise unauthorized("Send an API key in the header `Authorization: Bearer KEY`.")
    if key := await key_of(request, bearer.credentials):
        return key
    raise unauthorized(UNKNOWN_KEY)


async def caller(request: Request, bearer: Bearer) -> Key:
    """The key in the header, or else the one that the browser has signed in with."""
    if bearer or not (token := cookies.session_token(request)):
        return await key_in_header(request, bearer)
    cookies.require_own_origin(request)
    return await _admitted(request, await run_in_threadpool(_key_of_session, await _store(request), token))


def _key_of_session(store: Store, token: str) -> Key:
    with store.transaction() as db:
        if key := sign_ins.authenticate(db, token):
            return key
    raise unauthorized("This sign-in has ended, or its key has been revoked. Sign in again.")


def _key_with(scope: Scope) -> Callable[[Request, Bearer], Awaitable[Key]]:
    async def check(request: Request, bearer: Bearer) -> Key:
        if not keys.allows(key := await caller(request, bearer), scope):
            held = ", ".join(key.scopes)
            raise HTTPException(403, f"This needs a key with the scope '{scope}', but this key has only: {held}.")
        if key.models and request.path_params:
            await run_in_threadpool(_require_subject, await _store(request), key, request)
        return key

    return check


def _require_subject(store: Store, key: Key, request: Request) -> None:
    """Refuse the model or the job in a route's path if it is not for this key. Done here, so no route can forget it."""
    path = request.scope["route"].path
    if "/models/{name}" in path:
        model_access.require_models(key, request.path_params["name"])
    if "/jobs/{id}" in path:
        with store.transaction() as db:
            model_access.require_job(db, key, request.path_params["id"])


AnyKey = Annotated[Key, Depends(caller)]
Admin = Annotated[Key, Depends(_key_with("admin"))]
MayTrain = Annotated[Key, Depends(_key_with("train"))]
MayRead = Annotated[Key, Depends(_key_with("read"))]
MayTranslate = Annotated[Key, Depends(_key_with("translate"))]
