"""Print the recipe reference as Markdown, from the API's description of recipes."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tolmach.api.app import routed_app

Schema = dict[str, Any]

_HEAD = """\
# Recipe reference

Every field of every kind of recipe, with its limits. `make reference` generates this page from the code. \
[Training](../guides/training.md) explains how they work together. \
A field that is empty by default is automatic or off, \
as its meaning says. Where a section has a `kind`, that alone may stand for it.
"""
_NOUNS = {"integer": "whole number", "number": "number", "string": "text", "boolean": "`true` or `false`"}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}


def reference() -> str:
    """Return the whole page, with a section for each kind of recipe and for each group of settings within one."""
    schemas = routed_app().openapi()["components"]["schemas"]
    names = list(_referred(schemas["Recipe"]))
    kinds = ", ".join(map(_link, names))
    for name in names:  # which grows, so that sections follow the recipes that have them
        names += [section for section in dict.fromkeys(_referred(schemas[name])) if section not in names]
    return "\n".join([_HEAD, f"A recipe is one of {kinds}.\n", *(_section(name, schemas[name]) for name in names)])


def _referred(schema: Schema) -> Iterator[str]:
    """Yield the names of the schemas that this one refers to."""
    yield from re.findall(r"#/components/schemas/([\w-]+)", json.dumps(schema))


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def _section(name: str, schema: Schema) -> str:
    """Return the section for one group of settings, with a table of its fields."""
    about = [_prose(schema), ""] if "description" in schema else []
    rows = []
    for key, field in schema["properties"].items():
        default = "required" if key in schema.get("required", ()) else _default(field)
        rows.append(f"| `{key}` | {_values(field)} | {default} | {_prose(field)} |")
    return "\n".join(
        [f"## {name}", "", *about, "| Field | Values | Default | Meaning |", "|---|---|---|---|", *rows, ""]
    )


def _prose(schema: Schema) -> str:
    """Return a schema's description on one line, fit for a table's cell."""
    return " ".join(schema.get("description", "").split()).replace("|", r"\|")


def _default(schema: Schema) -> str:
    """Return a field's default for its cell, which is empty if the default says nothing."""
    value = schema.get("default")
    if isinstance(value, dict):  # a section, whose own defaults stand in its table
        value = value.get("kind")
    if value is None or value == [] or (isinstance(value, list) and isinstance(value[0], dict)):
        return ""
    return f"`{_literal(value)}`"


def _literal(value: object) -> str:
    return value if isinstance(value, str) and value.strip() else json.dumps(value)


def _values(schema: Schema) -> str:
    """Return the values that a field accepts, in words."""
    if "$ref" in schema:
        return _link(next(_referred(schema)))
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(_values(member) for member in members if member.get("type") != "null")
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{_literal(choice)}`" for choice in choices)
    if schema["type"] == "array":
        return f"a list of up to {schema['maxItems']:,}: {_values(schema['items'])}"
    if schema["type"] == "object":
        item = next(iter(schema.get("patternProperties", {}).values()), None) or schema["additionalProperties"]
        return f"up to {schema['maxProperties']:,} by name: {_values(item)}"
    if kind := schema.get("x-refers-to"):
        return f"{'an' if kind == 'attack' else 'a'} {kind}"
    bounds = [f"{word} {_number(schema[key])}" for key, word in _BOUNDS.items() if key in schema]
    if "maxLength" in schema:
        bounds.append(f"of up to {schema['maxLength']:,} characters")
    elif "pattern" in schema:
        bounds.append(f"like `{schema['pattern'].strip('^$')}`".replace("|", r"\|"))
    return " ".join([_NOUNS[schema["type"]], *bounds])


def _number(value: float) -> str:
    return f"{int(value):,}" if value == int(value) else f"{value:g}"


if __name__ == "__main__":
    print(reference(), end="")
