"""The OpenAPI document, from which the dashboard takes its types and its forms."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from tolmach.api.http import idempotency
from tolmach.api.http.problems import Problem
from tolmach.ml.tasks.table import RECIPE

_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_IDEMPOTENCY_KEY = {
    "name": idempotency.HEADER,
    "in": "header",
    "required": False,
    "description": "Makes the request safe to repeat: for a day, a repeat gets the first answer and changes nothing.",
    "schema": {"type": "string", "minLength": 1, "maxLength": idempotency.MAX_KEY_LENGTH},
}


class DescribedApplication(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the schemas that routes refer to by hand: recipes, which may be YAML, and problems."""
        document = super().openapi()
        schemas = document["components"]["schemas"]
        by_hand: dict[str, TypeAdapter[Any]] = {"Recipe": RECIPE, "Problem": TypeAdapter(Problem)}
        for name, model in by_hand.items():
            schema = model.json_schema(ref_template="#/components/schemas/{model}")
            schemas.update(schema.pop("$defs"), **{name: schema})
        _standardize_bounds(document)
        _describe_idempotency(document["paths"])
        return document


def _describe_idempotency(paths: dict[str, Any]) -> None:
    """Add the header that a middleware reads, and that no route declares."""
    for path, operations in paths.items():
        for method, operation in operations.items():
            if idempotency.covers(method.upper(), path) and _IDEMPOTENCY_KEY not in operation.get("parameters", []):
                operation.setdefault("parameters", []).append(_IDEMPOTENCY_KEY)


def _standardize_bounds(part: object) -> None:
    """Pydantic leaves its own names on the bounds of a number that has a validator."""
    if isinstance(part, dict):
        for name in [name for name in _BOUNDS if isinstance(part.get(name), int | float)]:
            part[_BOUNDS[name]] = part.pop(name)
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        _standardize_bounds(inner)
