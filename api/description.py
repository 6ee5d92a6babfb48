"""The OpenAPI document, from which the dashboard takes its types and its forms."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from tolmach.api.problems import Problem
from tolmach.ml.recipes.kinds import RECIPE

_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


class DescribedApplication(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the schemas that routes refer to by hand: recipes, which may be YAML, and problems."""
        document = super().openapi()
        schemas = document["components"]["schemas"]
        by_hand: dict[str, TypeAdapter[Any]] = {"Recipe": RECIPE, "Problem": TypeAdapter(Problem)}
        for name, model in by_hand.items():
            schema = model.json_schema(ref_template="#/components/schemas/{model}", schema_generator=_StandardBounds)
            schemas.update(schema.pop("$defs"), **{name: schema})
        return document


class _StandardBounds(GenerateJsonSchema):
    """Pydantic leaves its own names on the bounds of a number that has a validator."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        made = super().generate_inner(schema)
        return {_BOUNDS.get(key, key): value for key, value in made.items()} if made.keys() & _BOUNDS else made
