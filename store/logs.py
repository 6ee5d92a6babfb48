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
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if settings.log_format == "json" else _Text())
    # Libraries stay at warnings, because below that they quote addresses and queries, which may hold text or keys.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("tolmach").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Every line that is logged within the block has these fields."""
    token = context.set({**context.get(), **fields})
    try:
        yield
    finally:
        context.reset(token)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        head = {"time": _time(record), "level": record.levelname.lower(), "logger": record.name}
        trace = {"trace": _trace(error)} if (error := _error(record)) else {}
        return json.dumps({**head, "message": record.getMessage().strip(), **context.get(), **trace}, default=str)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = [f"{name}={value}" for name, value in context.get().items()]
        line = " ".join([_time(record), record.levelname, record.name, record.getMessage().strip(), *fields])
        return f"{line}\n{_trace(error)}" if (error := _error(record)) else line


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")


def _error(record: logging.LogRecord) -> BaseException | None:
    return record.exc_info[1] if record.exc_info else None


def _trace(error: BaseException) -> str:
    """Without the exceptions' messages, any of which may quote what was being translated."""
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return "\nwhich led to\n".join(
        "".join(traceback.format_tb(own.__traceback__))
        + type(own).__name__
        + (f": {own.strerror}" if isinstance(own, OSError) and own.errno else "")
        for own in reversed(chain)
    )
