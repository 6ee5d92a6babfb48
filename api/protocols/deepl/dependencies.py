"""The parameters and the key of a request in DeepL's protocol."""

from typing import Annotated, Any

from fastapi import Depends, Request

from tolmach.api.protocols.parameters import read_parameters, require_translating_key
from tolmach.store.tables import Key


async def _read_parameters(request: Request) -> dict[str, Any]:
    return await read_parameters(request, repeated=["text"])


Parameters = Annotated[dict[str, Any], Depends(_read_parameters)]


async def _authenticate(request: Request, parameters: Parameters) -> Key:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() not in {"deepl-auth-key", "bearer"}:  # older clients send a parameter
        secret = parameters.get("auth_key", "")
    return await require_translating_key(request, secret)


TranslatingKey = Annotated[Key, Depends(_authenticate)]
