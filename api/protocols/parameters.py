"""Parameters, wherever another protocol's clients put them."""

import json
from collections.abc import Collection
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.datastructures import UploadFile

from tolmach.api.auth.dependencies import UNKNOWN_KEY, key_of
from tolmach.api.http.limits import MAX_BODY_BYTES
from tolmach.api.http.schemas import Label
from tolmach.api.translation.service import MAX_TEXTS
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.store.auth import keys
from tolmach.store.tables import Key

M = TypeVar("M", bound=BaseModel)


class Lenient(BaseModel):
    """Clients add newer fields freely."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class File(BaseModel):
    name: Label
    content: bytes


def is_json(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("application/json")


async def parameters(request: Request, repeated: Collection[str] = ()) -> dict[str, Any]:
    """Those of the query, then of the body, be that JSON or a form, and even on a GET. An empty one counts as none."""
    pairs: list[tuple[str, Any]] = list(request.query_params.multi_items())
    document: dict[str, Any] = {}
    if not is_json(request):
        async with request.form(max_files=1, max_fields=2 * MAX_TEXTS, max_part_size=MAX_BODY_BYTES) as form:
            for name, value in form.multi_items():
                pairs.append(
                    (
                        name,
                        {"name": value.filename, "content": await value.read()}
                        if isinstance(value, UploadFile)
                        else value,
                    )
                )
    elif body := await request.body():
        try:
            document = json.loads(body, parse_constant=int)  # which refuses NaN and Infinity, as JSON does
        except (ValueError, RecursionError):
            raise InputError("The body is not valid JSON.") from None
        if not isinstance(document, dict):
            raise InputError("Send a JSON object.")
    lists = {name: [value for own, value in pairs if own == name] for name in repeated}
    return {name: value for name, value in (dict(pairs) | lists | document).items() if value not in ("", None, [])}


def checked(model: type[M], given: dict[str, Any]) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise FieldErrors(error.errors()) from None


async def translating_key(request: Request, secret: object) -> Key:
    """Never the cookie's, so these routes can be open to any origin."""
    key = await key_of(request, secret.strip()) if isinstance(secret, str) and secret.isascii() else None
    if key is None:
        raise HTTPException(403, UNKNOWN_KEY)
    if not keys.allows(key, "translate"):
        raise HTTPException(403, "This needs a key with the scope 'translate'.")
    return key
