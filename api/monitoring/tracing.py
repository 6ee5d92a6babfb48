"""Request ids, the log of requests, and their counts."""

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
_PROBES = {"health", "live", "prometheus_metrics"}  # routes that machines call every few seconds

log = logging.getLogger(__name__)


@dataclass
class Tracing:
    """Middleware that gives each request an `X-Request-ID`, logs it under that id, and counts it for Prometheus."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started = time.perf_counter()
        status = 0
        request_id = Headers(scope=scope).get("x-request-id", "")
        if not _USABLE_ID.fullmatch(request_id):
            request_id = secrets.token_hex(8)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        with logs.with_fields(request_id=request_id):
            try:
                await self.app(scope, receive, send_with_id)
            except Exception:  # it has been answered, and the server would log it without its id
                log.exception("A request failed.")
            finally:
                _record(scope, status, time.perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Count and log a request that has ended, by the name of its route.

    Its path and query stay out, because other protocols' clients put texts and keys there.
    """
    protocol = scope.get("root_path", "").strip("/")
    route = getattr(scope.get("route"), "name", None) or "other"
    labels = {
        "method": scope["method"] if scope["method"] in _METHODS else "other",
        "status": status,
        "route": f"{protocol}.{route}" if protocol else route,
    }
    prometheus.REQUESTS.labels(**labels).inc()
    is_routine_probe = route in _PROBES and status == 200
    if log.isEnabledFor(logging.INFO) and not is_routine_probe:
        key_id = scope.get("state", {}).get("key_id")
        with logs.with_fields(**labels, milliseconds=round(1000 * seconds, 1), key_id=key_id):
            log.info("Answered a request.")
