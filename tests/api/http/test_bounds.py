"""Everything that a request can hold has a stated limit."""

from tolmach.api.app import routed_app


def unbounded(schema, path, schemas, seen):
    """Yield the path of each number, string, list or mapping within a schema that has no bound."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        if name not in seen:
            seen.add(name)
            yield from unbounded(schemas[name], name, schemas, seen)
        return
    stated = {
        "string": {"maxLength", "pattern", "format"},
        "array": {"maxItems"},
        "object": {"properties", "maxProperties"},
    }
    kind = schema.get("type")
    if not {"enum", "const"} & schema.keys():
        if kind in {"integer", "number"}:
            if not (
                {"minimum", "exclusiveMinimum"} & schema.keys() and {"maximum", "exclusiveMaximum"} & schema.keys()
            ):
                yield f"{path} ({kind})"
        elif kind in stated and not stated[kind] & schema.keys():
            yield f"{path} ({kind})"
    inner = [*schema.get("anyOf", []), *schema.get("oneOf", []), *schema.get("prefixItems", [])]
    inner += [schema.get("items"), schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    for part in inner:
        if isinstance(part, dict):
            yield from unbounded(part, path, schemas, seen)
    for name, part in schema.get("properties", {}).items():
        yield from unbounded(part, f"{path}.{name}", schemas, seen)


def test_every_field_and_parameter_has_stated_bounds():
    document, seen, missing = routed_app().openapi(), set(), []
    for path, methods in document["paths"].items():
        for operation in methods.values():
            inputs = [
                (f"{path}?{parameter['name']}", parameter["schema"]) for parameter in operation.get("parameters", [])
            ]
            inputs += [
                (path, content["schema"]) for content in operation.get("requestBody", {}).get("content", {}).values()
            ]
            for name, schema in inputs:
                missing += unbounded(schema, name, document["components"]["schemas"], seen)
    assert {"TrainingSettings", "TranslateRequest"} <= seen
    assert missing == []
