"""A bound on request bodies.

Starlette's own answers in plain text and does not say what the limit is, so this one raises instead.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 2_000_000


@dataclass
class BodyLimit:
    app: ASGIApp
    by_path: Mapping[str, int]  # where another limit than MAX_BODY_BYTES holds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        limit = self.by_path.get(scope["path"], MAX_BODY_BYTES)
        declared = int(Headers(scope=scope).get("content-length", 0))  # the server has checked its form
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise HTTPException(413, f"The body of this request may have at most {limit:,} bytes. Send less at once.")

        await self.app(scope, receive_within_limit, send)
