"""The dashboard's built files, and the headers that keep a browser to them."""

from dataclasses import dataclass
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

STATIC = Path(__file__).with_name("static")

_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)
_NOT_BUILT = """\
Tolmach is running, but its dashboard has not been built. That takes Node.js 20.19 or newer, with npm
and its registry.

Install those, and then:
  in a clone    run `make dashboard`
  otherwise     install Tolmach again, with pip's --force-reinstall --no-deps --no-cache-dir
and restart the service.

The `tolmach` command, the Python client and the REST API work without it. /openapi.json describes the API.
"""


def install(app: FastAPI) -> None:
    """Serve the dashboard at the root, or a note on how to build it, and add the browser's headers to all answers."""
    app.add_middleware(_BrowserHeaders)
    if (STATIC / "index.html").exists():
        app.frontend("/", directory=STATIC, fallback="index.html")
    else:
        for path in ("/", "/docs"):
            app.add_api_route(path, lambda: PlainTextResponse(_NOT_BUILT), include_in_schema=False)


@dataclass
class _BrowserHeaders:
    """Middleware that tells a browser what it may load, run and cache."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
                headers["X-Content-Type-Options"] = "nosniff"  # users' text must never be taken for a page
                headers["Referrer-Policy"] = "same-origin"
                headers.setdefault("Cache-Control", _cache_control(scope["path"], message["status"]))
            await send(message)

        await self.app(scope, receive, send_with_headers)


def _cache_control(path: str, status: int) -> str:
    if path.startswith("/assets/") and status in {200, 304}:
        return "max-age=31536000, immutable"  # their names hold their hashes
    return "no-store" if path.startswith(("/api/", "/deepl/", "/libretranslate/")) else "no-cache"
