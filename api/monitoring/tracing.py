"""Gives each request an id, a line in the log and a place in the counts."""

import logging
import re
import secrets
import time
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tolmach.api.monitoring import prometheus
from tolmach.store import logs

_USABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

log = logging.getLogger(__name__)


@dataclass
class Tracing:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given, started, status = Headers(scope=scope).get("x-request-id", ""), time.perf_counter(), 0
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        with logs.about(request_id=request_id):
            try:
                await self.app(scope, receive, send_with_id)
            except Exception:  # it has been answered, and out there the server would log it without its id
                log.exception("A request failed.")
            finally:
                _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Never the path or the query: other protocols' clients put texts and keys there.
    mount, name = scope.get("root_path", "").strip("/"), getattr(scope.get("route"), "name", None) or "other"
    facts = {"method": scope["method"] if scope["method"] in _METHODS else "other", "status": status}
    facts["route"] = f"{mount}.{name}" if mount else name
    prometheus.REQUESTS.labels(**facts).inc()
    if log.isEnabledFor(logging.INFO) and not (name in {"health", "live", "prometheus_metrics"} and status == 200):
        with logs.about(**facts, milliseconds=round(1000 * seconds, 1), key_id=scope.get("state", {}).get("key_id")):
            log.info("Answered a request.")
