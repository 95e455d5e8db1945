"""The OpenAPI document, made from the very structs that validate requests."""

from typing import Any

import msgspec

from dkde_node import _limits as limits
from dkde_node._api.routes import OTLP_PATHS, OTLP_TYPES, PACKED_TYPES, ROUTES, TABLE_TYPES, Route
from dkde_node._api.shapes.operations import Problem
from dkde_node._api.shapes.otlp import OtlpStatus
from dkde_node._model.names import STREAM_NAME_PATTERN
from dkde_node._version import VERSION

_Json = dict[str, Any]

_STREAM = {
    "name": "stream",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": f"^{STREAM_NAME_PATTERN}$"},
    "example": "default",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeated key returns the first answer, and adds nothing.",
    "schema": {"type": "string", "maxLength": limits.MAX_NAME_CHARS},
}
_ERRORS = {
    400: "The request is damaged.",
    401: "The token is missing or wrong.",
    403: "A page of another origin asks, or the host name is not allowed.",
    404: "The stream is unknown.",
    408: "The body came too slowly.",
    409: "There is no data, or the request conflicts with what the node holds.",
    413: "The request is past a limit.",
    415: "The Content-Encoding is neither gzip nor deflate.",
    422: "A parameter or the body is wrong.",
    429: "Too much at once; try again after Retry-After.",
    503: "No round has finished yet, the node is leaving, or no seed took a gateway's call.",
    507: "The data directory cannot be written.",
}
_OTLP_ERRORS = {status: _ERRORS[status] for status in (401, 403, 413, 429)} | {
    400: "The body cannot be decoded.",
    415: "The Content-Type or the Content-Encoding is not supported.",
    503: "The body came too slowly, or cannot be stored now; try again.",
}
# For a stream of one column.
_EXAMPLE_BODIES = {
    "Definition": {"columns": [{"name": "value"}], "window_s": 300},
    "Samples": {"samples": [12.5, 31, 18]},
    "PointsBody": {"points": [12.5, 900]},
    "ScoreBody": {"points": [12.5, 900]},
    "ClassifyBody": {"points": [12.5, 900]},
    "BoxBody": {"lower": [10], "upper": [None]},
}
_EXAMPLE_PARAMETERS = {"at": [12.5]}


def document() -> _Json:
    json_shapes = (shape for route in ROUTES for shape in (route.answer, route.body))
    shapes = [Problem, OtlpStatus, *(shape for shape in json_shapes if isinstance(shape, type))]
    _, schemas = msgspec.json.schema_components(shapes, ref_template="#/components/schemas/{name}")
    for name, example in _EXAMPLE_BODIES.items():
        schemas[name]["examples"] = [example]
    problem = _content(Problem, "application/problem+json")
    responses = {
        f"Error{s}": {"description": text, "content": problem} for s, text in _ERRORS.items()
    }
    # A request that is not HTTP, or whose URL is too long, never reaches a route.
    responses["Error400"]["content"] = problem | {"text/plain": {"schema": {"type": "string"}}}
    paths: dict[str, _Json] = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "dkde-node",
            "version": VERSION,
            "description": "Any node answers for the whole cluster's data.",
        },
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": responses,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route) -> _Json:
    text = {"schema": {"type": "string"}}
    answers = {route.answer: text} if isinstance(route.answer, str) else _content(route.answer)
    errors = {str(code): {"$ref": f"#/components/responses/Error{code}"} for code in _errors(route)}
    operation: _Json = {
        "operationId": route.name,
        "summary": route.summary,
        "parameters": [*([_STREAM] if "{stream}" in route.path else []), *_parameters(route)],
        "responses": {"200": {"description": route.summary, "content": answers}, **errors},
    }
    if route.access != "open":
        operation["security"] = [{"token": []}, {}]  # a node may run without a token
    if route.body is not None:
        operation["requestBody"] = {"required": True, "content": _content(route.body)}
    if route.name == "samples":
        operation["parameters"].append(_IDEMPOTENCY_KEY)
    if route.name in ("samples", "score", "classify"):
        operation["requestBody"]["content"] |= dict.fromkeys(TABLE_TYPES[:3], text)
        operation["requestBody"]["description"] = (
            f"A table may also be packed, as {', '.join(PACKED_TYPES)}."
        )
    if route.name == "grid":
        answers["text/csv"] = text
    if route.path in OTLP_PATHS:
        protobuf: _Json = {OTLP_TYPES[0]: {"schema": {"type": "string", "format": "binary"}}}
        answers |= protobuf
        operation["requestBody"]["content"] |= protobuf
        operation["responses"] = {"200": operation["responses"]["200"]} | {
            str(status): {"description": cause, "content": _content(OtlpStatus) | protobuf}
            for status, cause in sorted(_OTLP_ERRORS.items())
        }
    return operation


def _errors(route: Route) -> list[int]:
    has_stream = "{stream}" in route.path
    causes = [
        (True, (400, 403)),
        (route.access != "open", (401,)),
        (has_stream, (404, 409, 413, 422, 429)),
        (route.body is not None, (408, 413, 415, 422, 429)),
        (route.name == "readiness", (503,)),
        (route.name == "sync", (409, 429, 503)),
        (route.name == "join", (409,)),
        (route.name == "retire", (409, 507)),
        (has_stream and route.access == "write", (507,)),
    ]
    return sorted({status for applies, statuses in causes if applies for status in statuses})


def _content(shape: type, media_type: str = "application/json") -> _Json:
    return {media_type: {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}}


def _parameters(route: Route) -> list[_Json]:
    if route.parameters is None:
        return []
    struct = msgspec.json.schema(route.parameters)["$defs"][route.parameters.__name__]
    fields: _Json = struct["properties"]
    return [_parameter(name, schema, name in struct["required"]) for name, schema in fields.items()]


def _parameter(name: str, schema: _Json, required: bool) -> _Json:
    """A query string has no null, and writes numbers with commas between them."""
    parameter: _Json = {"name": name, "in": "query", "required": required}
    if "description" in schema:
        parameter["description"] = schema.pop("description")
    if name in _EXAMPLE_PARAMETERS:
        parameter["example"] = _EXAMPLE_PARAMETERS[name]
    if schema.get("default", 0) is None:
        del schema["default"]
    if "anyOf" in schema:
        options = [option for option in schema.pop("anyOf") if option != {"type": "null"}]
        schema |= options[0] if len(options) == 1 else {"anyOf": options}
        parameter["explode"] = False
    if schema.get("type") == "object":
        schema["propertyNames"] = {"pattern": rf"^{name}\."}
    elif schema.get("type") == "array" and schema["items"].get("type") != "string":
        parameter["explode"] = False
        if schema["items"].get("type") == "array":
            schema["items"] = schema["items"]["items"]
    return parameter | {"schema": schema}
