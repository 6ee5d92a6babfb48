"""The service's log: lines for people or JSON for machines, each with the ids of the work that it belongs to."""

import json
import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

from tolmach.store.settings import ServiceSettings

context: ContextVar[Mapping[str, object]] = ContextVar("log_context", default=MappingProxyType({}))


def configure(settings: ServiceSettings) -> None:
    """Send this process's log to standard error, in the format and from the level that the settings give."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if settings.log_format == "json" else _TextFormatter())
    # Libraries stay at warnings, because below that they quote addresses and queries, which may hold text or keys.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("tolmach").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


@contextmanager
def with_fields(**fields: object) -> Iterator[None]:
    """Add these fields to every line that is logged within the block."""
    token = context.set({**context.get(), **fields})
    try:
        yield
    finally:
        context.reset(token)


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = {"time": _time(record), "level": record.levelname.lower(), "logger": record.name}
        error = _error(record)
        trace = {"trace": _trace(error)} if error else {}
        return json.dumps({**head, "message": record.getMessage().strip(), **context.get(), **trace}, default=str)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = [f"{name}={value}" for name, value in context.get().items()]
        line = " ".join([_time(record), record.levelname, record.name, record.getMessage().strip(), *fields])
        error = _error(record)
        return f"{line}\n{_trace(error)}" if error else line


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _error(record: logging.LogRecord) -> BaseException | None:
    return record.exc_info[1] if record.exc_info else None


def _trace(error: BaseException) -> str:
    """Return the tracebacks of an error and its causes, without their messages, which may quote a user's text."""
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or cause.__context__
    return "\nwhich led to\n".join(map(_format_without_message, reversed(chain)))


def _format_without_message(error: BaseException) -> str:
    frames = "".join(traceback.format_tb(error.__traceback__))
    reason = f": {error.strerror}" if isinstance(error, OSError) and error.errno else ""
    return f"{frames}{type(error).__name__}{reason}"
