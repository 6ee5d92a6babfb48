"""Every error becomes an RFC 9457 problem document, here and nowhere else."""

import logging
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tolmach.ml.core.errors import InputError, is_disk_full
from tolmach.ml.core.field_errors import FieldError, FieldErrors
from tolmach.ml.serving.served_model import Unloadable
from tolmach.ml.training.checkpoints.checkpoint import Damaged
from tolmach.store.errors import Conflict, Forbidden, Invalid, NotFound
from tolmach.store.links import Blocked, Link

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    Unloadable: 500,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Invalid: 422,
    InputError: 422,
}
_OTHERS = (HTTPException, RequestValidationError, OperationalError, OSError, ClientDisconnect, Exception)

log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] = []  # by field, where a document was at fault
    links: list[Link] = []  # to the things that `detail` names as being in the way


def install(app: FastAPI, body: Callable[[Problem, Exception], JSONResponse] | None = None) -> None:
    """`body` gives a problem the form of another protocol."""

    async def answer(request: Request, error: Exception) -> JSONResponse:
        problem = _problem(request, error)
        response = (
            body(problem, error) if body else JSONResponse(problem.model_dump(), problem.status, media_type=MEDIA_TYPE)
        )
        response.headers.update((error.headers if isinstance(error, HTTPException) else None) or {})
        return response

    for kind in (*_STATUSES, *_OTHERS):
        app.add_exception_handler(kind, answer)


def _problem(request: Request, error: Exception) -> Problem:
    if isinstance(error, RequestValidationError):
        error = FieldErrors(map(_in_users_terms, error.errors()))
    status, detail = _describe(request, error)
    errors = error.items if isinstance(error, FieldErrors) else []
    links = error.links if isinstance(error, Blocked) else []
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors, links=links)


def _describe(request: Request, error: Exception) -> tuple[int, str]:
    if is_disk_full(error):
        return 507, "The server's disk is full. Free some space and try again."
    if isinstance(error, Unloadable) and isinstance(error.__cause__, Damaged):
        return 500, f"{error} Restore it from a backup, or promote another version."
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    match error:
        case HTTPException(status_code=404 | 405):
            return (
                error.status_code,
                f"There is no {request.method} route at this path. /openapi.json lists the routes.",
            )
        case HTTPException():
            return error.status_code, error.detail
        case ClientDisconnect():
            return 400, "The connection closed before the request was done."
        case OperationalError():
            log.warning("The database is not answering: %s", str(error.orig).partition("\n")[0])
            return 503, "The database is not answering. Try again shortly."
        case OSError():  # anything else goes on to `Tracing`, which logs it
            log.error("A request failed.", exc_info=error)
    return 500, "The server failed. Its log has the details."


def _in_users_terms(error: Mapping[str, Any]) -> Mapping[str, Any]:
    if error["type"] == "json_invalid":
        message = f"The body is not valid JSON at character {error['loc'][-1]}: {error['ctx']['error']}."
        return {"type": "mistake", "loc": (), "msg": message}
    if error["loc"] == ("body",) and error["type"] != "mistake":
        return {"type": "mistake", "loc": (), "msg": "Send a JSON object, with Content-Type: application/json."}
    return {**error, "loc": error["loc"][1:]}  # without "body", "query" or "path"
