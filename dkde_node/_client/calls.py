"""A request as a value, so that HTTP and a snapshot can both answer it."""

from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np

from dkde_node._api.routes import ROUTES, Route
from dkde_node._errors import InputError, LimitError

T = TypeVar("T")

_ROUTES = {route.name: route for route in ROUTES}


@dataclass(frozen=True, slots=True)
class RouteCall:
    route: Route
    stream: str
    parameters: list[tuple[str, str]]
    body: bytes | None
    idempotency_key: str | None


# Work that needs answers: it yields each call, and is sent its answer or thrown its error.
Steps = Generator[RouteCall, Any, T]


def ask(
    route: str,
    _shape: type[T],
    stream: str = "",
    parameters: Mapping[str, object] | None = None,
    body: object = None,
    idempotency_key: str | None = None,
) -> Steps[T]:
    """One call. The shape only tells the type checker what the route answers."""
    encoded = None if body is None else _json(body)
    pairs = list(_pairs(parameters or {}))
    answer: T = yield RouteCall(_ROUTES[route], stream, pairs, encoded, idempotency_key)
    return answer


def in_parts(count: int, size: int, step: Callable[[slice], Steps[T]]) -> Steps[list[T]]:
    """Take one step for each part of `count` rows, and one even if there are none.

    Some limits depend on the stream's kernels and labels, so a refused part is halved.
    """
    answers: list[T] = []
    start, size = 0, min(size, count)
    while start < count or not answers:
        try:
            answers.append((yield from step(slice(start, start + size))))
            start += size
        except LimitError:
            if size <= 1:
                raise
            size //= 2
    return answers


def _json(body: object) -> bytes:
    try:
        return msgspec.json.encode(body, enc_hook=lambda value: value.tolist())
    except (AttributeError, OverflowError, UnicodeError) as error:
        raise InputError(f"an argument cannot be sent as JSON: {error}") from None


def _pairs(parameters: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """The reverse of `_api/shapes/query_string.py`."""
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{key}", _text(item)) for key, item in value.items())
        elif name == "column" and isinstance(value, list | tuple):
            yield from ((name, _text(item)) for item in value)
        elif value is not None:
            rows = np.atleast_2d(np.asarray(value, dtype=object))
            if name == "bandwidth" and len(rows) > 1:
                raise InputError("`bandwidth` takes one standard deviation per column, no matrix")
            yield from ((name, ",".join(map(_text, row))) for row in rows if len(row))


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return value if isinstance(value, str) else str(value).removesuffix(".0")
