"""Actions that are safe to repeat: a request under a used `Idempotency-Key` gets the first answer again."""

import asyncio
import hashlib
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tolmach.api.auth import cookies, dependencies
from tolmach.store.auth import idempotency
from tolmach.store.auth.idempotency import KeyedRequest
from tolmach.store.errors import Conflict, Invalid
from tolmach.store.installation import Store
from tolmach.store.sql.database import OUTAGES
from tolmach.store.tables import IdempotencyRecord

HEADER = "Idempotency-Key"
MAX_KEY_LENGTH = 255

# These only compute an answer, or sign a browser in. A submission has its key in its job, for as long as that exists.
_EXEMPT_PATHS = re.compile(
    r"/api/v1/(translate|score|attention|jobs|jobs/check|(images|language-models|session)(/.*)?)"
)
_ANSWER_WAIT_SECONDS = 3  # for a first request that has committed its change, and is about to answer
_POLL_SECONDS = 0.05
_bearer_of = HTTPBearer(auto_error=False)


def covers(method: str, path: str) -> bool:
    """Return whether this route's answers are kept, so that a repeat can get them again."""
    may_change = method in {"POST", "PUT", "PATCH", "DELETE"}
    return may_change and path.startswith("/api/v1/") and not _EXEMPT_PATHS.fullmatch(path)


@dataclass
class Idempotency:
    """Middleware that carries out a request once, and gives each repeat of it the same answer.

    It sits directly around the router, so that what it raises still becomes a problem document.
    """

    app: ASGIApp
    store: Store

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (scope["type"] == "http" and covers(scope["method"], scope["path"]) and HEADER in Headers(scope=scope)):
            return await self.app(scope, receive, send)
        request = await _identify(Request(scope))
        body = _FingerprintedBody(request, receive)
        first = await run_in_threadpool(self._find_unexpired, request)
        if first is None:
            response = await self._carry_out(scope, request, body)
            # A refusal may be only because a repeat has overtaken this request.
            first = await run_in_threadpool(self._find, request) if response.status_code >= 400 else None
            if first is None:
                return await response(scope, receive, send)
        await body.require_same_as(first)
        replay = await self._replay(request, first)
        await replay(scope, receive, send)

    async def _carry_out(self, scope: Scope, request: KeyedRequest, body: "_FingerprintedBody") -> Response:
        """Run the route, and keep its answer before the client is sent any of it."""
        messages: list[Message] = []

        async def hold(message: Message) -> None:
            messages.append(message)

        with idempotency.carrying_out(request):
            await self.app(scope, body.receive, hold)
        start, *parts = messages
        content = b"".join(part.get("body", b"") for part in parts)
        if start["status"] < 400:
            await run_in_threadpool(self._keep_answer, request, start["status"], content)
        return Response(content, start["status"], Headers(raw=start["headers"]))

    async def _replay(self, request: KeyedRequest, first: IdempotencyRecord) -> Response:
        """Return the answer that the first request got, after a short wait if that is not stored yet."""
        deadline = time.monotonic() + _ANSWER_WAIT_SECONDS
        while first.status is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            latest = await run_in_threadpool(self._find, request)
            first = latest or first
        content = idempotency.stored_answer(first, request)
        if content is None or first.status is None:
            raise Conflict(
                "This request has been carried out already, but its answer is lost. "
                "Look at what it has changed before you ask for it anew."
            )
        media_type = "application/json" if content else None
        return Response(content, first.status, {"Idempotent-Replayed": "true"}, media_type)

    def _find_unexpired(self, request: KeyedRequest) -> IdempotencyRecord | None:
        with self.store.transaction() as db:
            idempotency.delete_expired(db)
            return idempotency.find(db, request)

    def _find(self, request: KeyedRequest) -> IdempotencyRecord | None:
        with self.store.transaction() as db:
            return idempotency.find(db, request)

    def _keep_answer(self, request: KeyedRequest, status: int, content: bytes) -> None:
        with suppress(*OUTAGES), self.store.transaction() as db:  # the change is made, so the client must hear of it
            idempotency.store_answer(db, request, status, content)


async def _identify(request: Request) -> KeyedRequest:
    """Return who has sent the request, under which idempotency key, and a fingerprint of its method and address.

    The API key is checked here already, so that one which has been revoked gets no old answer.
    """
    bearer = await _bearer_of(request)
    key = await dependencies.authenticate(request, bearer)
    idempotency_key = request.headers[HEADER]
    if not 1 <= len(idempotency_key) <= MAX_KEY_LENGTH:
        raise Invalid(f"An {HEADER} has 1 to {MAX_KEY_LENGTH} characters; got {len(idempotency_key):,}. Use a UUID.")
    credential = bearer.credentials if bearer else cookies.session_token(request) or ""
    address = repr((request.method, request.scope["path"], request.scope["query_string"]))
    return KeyedRequest(key.id, idempotency_key, credential, hashlib.sha256(address.encode()).hexdigest())


class _FingerprintedBody:
    """A request's body, hashed into the request's fingerprint as it passes, since an upload is too large to hold."""

    def __init__(self, request: KeyedRequest, receive: Receive) -> None:
        self._request = request
        self._receive = receive
        self._fingerprint_without_body = request.fingerprint
        self._hash = hashlib.sha256(request.fingerprint.encode())
        self._is_read = False

    async def receive(self) -> Message:
        """Return the next piece of the body. After the last, the request has its whole fingerprint."""
        if self._is_read:
            # All that can come now is a disconnection. The route is not told, so that a repeat finds its answer.
            await asyncio.Event().wait()
        message = await self._receive()
        if message["type"] == "http.request":
            self._hash.update(message.get("body", b""))
            if not message.get("more_body"):
                self._is_read = True
                self._request.fingerprint = self._hash.hexdigest()
        return message

    async def require_same_as(self, first: IdempotencyRecord) -> None:
        """Read the rest of the body, and raise `Conflict` unless this request is a repeat of the first."""
        while not self._is_read:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
        # A route that takes no body has recorded its request without reading one.
        if first.fingerprint not in {self._request.fingerprint, self._fingerprint_without_body}:
            raise Conflict(f"That {HEADER} was used for another request. Use a new one.")
