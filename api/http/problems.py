"""Every error becomes an RFC 9457 problem document, here and nowhere else."""

import logging
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tolmach.ml.core.errors import InputError, is_disk_full
from tolmach.ml.core.field_errors import FieldError, FieldErrors
from tolmach.ml.serving.served_checkpoint import UnloadableCheckpoint
from tolmach.ml.training.checkpoints.checkpoint import DamagedCheckpoint
from tolmach.store.errors import Conflict, Forbidden, Invalid, NotFound
from tolmach.store.links import Blocked, Link

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    UnloadableCheckpoint: 500,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Invalid: 422,
    InputError: 422,
}
_OTHER_ERRORS = (HTTPException, RequestValidationError, OperationalError, OSError, ClientDisconnect, Exception)

log = logging.getLogger(__name__)


class Problem(BaseModel):
    """Why a request was refused or has failed, as in RFC 9457."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """What is wrong, and what to do about it."""
    errors: list[FieldError] = []
    """Each mistake in the request's body or recipe, with the path of its field."""
    links: list[Link] = []
    """The things that `detail` names as being in the way."""


def problem_response(problem: Problem, _error: Exception | None = None) -> JSONResponse:
    """Return the response that carries a problem document."""
    return JSONResponse(problem.model_dump(), problem.status, media_type=MEDIA_TYPE)


def install(app: FastAPI, render: Callable[[Problem, Exception], JSONResponse] = problem_response) -> None:
    """Have the application answer every error with a problem. Another protocol can `render` that in its own form."""

    async def answer(request: Request, error: Exception) -> JSONResponse:
        response = render(_problem(request, error), error)
        if isinstance(error, HTTPException) and error.headers:
            response.headers.update(error.headers)
        return response

    for error_type in (*_STATUSES, *_OTHER_ERRORS):
        app.add_exception_handler(error_type, answer)


def _problem(request: Request, error: Exception) -> Problem:
    if isinstance(error, RequestValidationError):
        error = FieldErrors(map(_in_users_terms, error.errors()))
    status, detail = _status_and_detail(request, error)
    errors = error.items if isinstance(error, FieldErrors) else []
    links = error.links if isinstance(error, Blocked) else []
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=errors, links=links)


def _status_and_detail(request: Request, error: Exception) -> tuple[int, str]:
    if is_disk_full(error):
        return 507, "The server's disk is full. Free some space and try again."
    if isinstance(error, UnloadableCheckpoint) and isinstance(error.__cause__, DamagedCheckpoint):
        return 500, f"{error} Restore it from a backup, or promote another version."
    for error_type, status in _STATUSES.items():
        if isinstance(error, error_type):
            return status, str(error)
    match error:
        case HTTPException(status_code=404 | 405):
            detail = f"There is no {request.method} route at this path. /openapi.json lists the routes."
            return error.status_code, detail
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
    """Reword one of FastAPI's validation errors, so that it speaks of the request as its sender sees it."""
    if error["type"] == "json_invalid":
        message = f"The body is not valid JSON at character {error['loc'][-1]}: {error['ctx']['error']}."
        return {"type": "mistake", "loc": (), "msg": message}
    if error["loc"] == ("body",) and error["type"] != "mistake":
        return {"type": "mistake", "loc": (), "msg": "Send a JSON object, with Content-Type: application/json."}
    return {**error, "loc": error["loc"][1:]}  # without "body", "query" or "path"
