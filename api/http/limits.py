"""What a request's body may be: how large, and for a file in what form."""

from collections.abc import Mapping
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 2_000_000

# The `openapi_extra` of a route whose body is the bytes of a file.
FILE_AS_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


def refuse_form(request: Request) -> None:
    """Raise a 415 if a file comes in a multipart form, which would be spooled to disk before the key is checked."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file's own bytes, not a form. With curl, use --data-binary @FILE.")


@dataclass
class BodyLimit:
    """Middleware that raises a 413 as soon as a route reads a body that is too large.

    Starlette has one too, but that answers in plain text and does not say what the limit is.
    """

    app: ASGIApp
    max_bytes_by_path: Mapping[str, int]  # any other path has `MAX_BODY_BYTES`

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        limit = self.max_bytes_by_path.get(scope["path"], MAX_BODY_BYTES)
        declared_bytes = int(Headers(scope=scope).get("content-length", 0))  # the server has checked its form
        received_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            if declared_bytes <= limit:
                message = await receive()
                received_bytes += len(message.get("body", b""))
                if received_bytes <= limit:
                    return message
            raise HTTPException(413, f"The body of this request may have at most {limit:,} bytes. Send less at once.")

        await self.app(scope, receive_within_limit, send)
