"""What a route is given: the store, and a key that is good for the route."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from tolmach.store import keys
from tolmach.store.installation import Store
from tolmach.store.tables import Key, Scope


async def _store(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


Service = Annotated[Store, Depends(_store)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _key_with(scope: Scope) -> Callable[[Store, HTTPAuthorizationCredentials | None], Key]:
    def check(store: Service, bearer: _Bearer) -> Key:
        challenge = {"WWW-Authenticate": "Bearer"}
        if bearer is None:
            raise HTTPException(401, "Send an API key in the header `Authorization: Bearer KEY`.", challenge)
        with store.transaction() as db:
            key = keys.authenticate(db, bearer.credentials)
        if key is None:
            raise HTTPException(401, "This API key is unknown or has been revoked. Ask an admin for one.", challenge)
        if not keys.allows(key, scope):
            held = ", ".join(key.scopes)
            raise HTTPException(403, f"This needs a key with the scope '{scope}', but this key has only: {held}.")
        return key

    return check


Admin = Annotated[Key, Depends(_key_with("admin"))]
MayTrain = Annotated[Key, Depends(_key_with("train"))]
MayRead = Annotated[Key, Depends(_key_with("read"))]
MayTranslate = Annotated[Key, Depends(_key_with("translate"))]
