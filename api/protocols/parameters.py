"""Reading the parameters and the key of a request, wherever another protocol's clients put them."""

import json
from collections.abc import Collection
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.datastructures import UploadFile

from tolmach.api.auth.dependencies import UNKNOWN_KEY, find_key
from tolmach.api.http.limits import MAX_BODY_BYTES
from tolmach.api.http.schemas import Label
from tolmach.api.translation.schemas import MAX_TEXTS
from tolmach.ml.core.errors import InputError
from tolmach.ml.core.field_errors import FieldErrors
from tolmach.store.auth import keys
from tolmach.store.tables import Key

M = TypeVar("M", bound=BaseModel)


class ProtocolRequest(BaseModel):
    """The base of another protocol's requests. It ignores unknown fields, which newer clients add freely."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)


class FormFile(BaseModel):
    """A file that has come in a form."""

    name: Label
    content: bytes


def is_json(request: Request) -> bool:
    """Return whether the request says that its body is JSON."""
    return request.headers.get("content-type", "").lower().startswith("application/json")


async def read_parameters(request: Request, repeated: Collection[str] = ()) -> dict[str, Any]:
    """Return the parameters in a request's query and in its JSON or form, even of a GET. The body overrides.

    An empty parameter counts as absent. Each name in `repeated` gets the list of all its values in the query and form.
    """
    pairs: list[tuple[str, Any]] = list(request.query_params.multi_items())
    json_fields = {}
    if is_json(request):
        json_fields = _parse_json_object(await request.body())
    else:
        pairs += await _read_form(request)
    parameters = dict(pairs)
    for repeated_name in repeated:
        parameters[repeated_name] = [value for name, value in pairs if name == repeated_name]
    parameters |= json_fields
    return {name: value for name, value in parameters.items() if value not in ("", None, [])}


async def _read_form(request: Request) -> list[tuple[str, Any]]:
    """Return the names and values of a form, with a file as the fields of a `FormFile`."""
    pairs: list[tuple[str, Any]] = []
    async with request.form(max_files=1, max_fields=2 * MAX_TEXTS, max_part_size=MAX_BODY_BYTES) as form:
        for name, value in form.multi_items():
            if isinstance(value, UploadFile):
                pairs.append((name, {"name": value.filename, "content": await value.read()}))
            else:
                pairs.append((name, value))
    return pairs


def _parse_json_object(body: bytes) -> dict[str, Any]:
    if not body:
        return {}
    try:
        fields = json.loads(body, parse_constant=int)  # which refuses NaN and Infinity, as JSON does
    except (ValueError, RecursionError):
        raise InputError("The body is not valid JSON.") from None
    if not isinstance(fields, dict):
        raise InputError("Send a JSON object.")
    return fields


def validate(schema: type[M], parameters: dict[str, Any]) -> M:
    """Return the parameters as an instance of the schema, or raise `FieldErrors` with all their mistakes."""
    try:
        return schema.model_validate(parameters)
    except ValidationError as error:
        raise FieldErrors(error.errors()) from None


async def find_key_in_parameter(request: Request, secret: object) -> Key | None:
    """Return the valid key whose secret a parameter holds, if any. The parameter may be of any type."""
    if isinstance(secret, str) and secret.isascii():
        return await find_key(request, secret.strip())
    return None


async def require_translating_key(request: Request, secret: object) -> Key:
    """Return the key that has this secret, or raise a 403 unless it is valid and may translate.

    A session cookie never counts, which is why these routes can be open to any origin.
    """
    key = await find_key_in_parameter(request, secret)
    if key is None:
        raise HTTPException(403, UNKNOWN_KEY)
    if not keys.allows(key, "translate"):
        raise HTTPException(403, "This needs a key with the scope 'translate'.")
    return key
