"""Everything that a request can hold has a stated limit."""

from tolmach.api.app import routed_app


def unbounded(schema, path, schemas, seen):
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
    for own in inner:
        if isinstance(own, dict):
            yield from unbounded(own, path, schemas, seen)
    for name, own in schema.get("properties", {}).items():
        yield from unbounded(own, f"{path}.{name}", schemas, seen)


def test_every_field_and_parameter_has_stated_bounds():
    document, seen, found = routed_app().openapi(), set(), []
    for path, methods in document["paths"].items():
        for operation in methods.values():
            given = [(f"{path}?{own['name']}", own["schema"]) for own in operation.get("parameters", [])]
            given += [(path, own["schema"]) for own in operation.get("requestBody", {}).get("content", {}).values()]
            for name, schema in given:
                found += unbounded(schema, name, document["components"]["schemas"], seen)
    assert {"TrainingSettings", "TranslateRequest"} <= seen
    assert found == []
