"""What a running node offers over HTTP, as (subject, fact) pairs."""

import re

from prometheus_client.parser import text_string_to_metric_families


def route_facts(node):
    document = node.get("/openapi.json")
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route, f"is named {operation['operationId']}"
            if "security" in operation:
                yield route, "needs the token"
            for one in operation["parameters"]:
                if one.get("required"):
                    yield route, f"needs {one['name']}"
                yield from _accepted(f"{route} {one['in']} {one['name']}", one["schema"], schemas)
            for media, body in operation.get("requestBody", {}).get("content", {}).items():
                yield from _accepted(f"{route} takes {media}", body["schema"], schemas)
            for media, answer in operation["responses"]["200"]["content"].items():
                yield from _answered(f"{route} gives {media}", answer["schema"], schemas)
    yield from _answered("an error", schemas["Problem"], schemas)


def _choices(schema, schemas):
    if "$ref" in schema:
        return _choices(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if "anyOf" in schema:
        return [choice for one in schema["anyOf"] for choice in _choices(one, schemas)]
    return [schema]


def _kinds(choice):
    return [repr(value) for value in choice.get("enum", ())] or [choice.get("type", "anything")]


def _parts(subject, choice):
    for name, part in choice.get("properties", {}).items():
        yield f"{subject} .{name}", part
    for key in ("items", "additionalProperties"):
        if isinstance(choice.get(key), dict):
            yield f"{subject} []", choice[key]


def _accepted(subject, schema, schemas):
    if "default" in schema:
        yield subject, f"defaults to {schema['default']!r}"
    for choice in _choices(schema, schemas):
        yield from ((subject, f"accepts {kind}") for kind in _kinds(choice))
        yield from ((subject, f"needs {name}") for name in choice.get("required", ()))
        for part in _parts(subject, choice):
            yield from _accepted(*part, schemas)


def _answered(subject, schema, schemas):
    yield subject, "exists"
    for choice in _choices(schema, schemas):
        yield from ((subject, f"needs its reader to know {kind}") for kind in _kinds(choice))
        yield from ((subject, f"always has {name}") for name in choice.get("required", ()))
        for part in _parts(subject, choice):
            yield from _answered(*part, schemas)


def metric_facts(node):
    """Each series. The version is left out, since it is meant to change."""
    text = re.sub(r'version="[^"]*"', 'version=""', node.request("GET", "/metrics").body.decode())
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            yield sample.name, f"is a {family.type}"
            yield sample.name, f"has {sorted(sample.labels.items())}"
