"""A request as a value, so that HTTP and a snapshot can both answer it."""

import inspect
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import msgspec
import numpy as np

from dkde_node._api.routes import ROUTES, Route
from dkde_node._api.shapes.queries import Answer
from dkde_node._client.frames import labels_of
from dkde_node._errors import AnswerWarning, InputError, LimitError

T = TypeVar("T")
A = TypeVar("A", bound=Answer)

Seconds = float | timedelta | np.timedelta64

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


def ask_bare(
    route: str, shape: type[A], stream: str, parameters: Mapping[str, object], body: object = None
) -> Steps[A]:
    """For a caller that gets only the answer's numbers, and must still learn of its warnings."""
    answer = yield from ask(route, shape, stream, parameters, body)
    for text in answer.warnings:
        warnings.warn(text, AnswerWarning, stacklevel=_levels_to_the_caller())
    return answer


def seconds_of(span: Seconds) -> float:
    if isinstance(span, np.timedelta64):
        return float(span / np.timedelta64(1, "s"))
    return span.total_seconds() if isinstance(span, timedelta) else span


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


def _levels_to_the_caller() -> int:
    frame, levels = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, levels = frame.f_back, levels + 1
    return levels


def _json(body: object) -> bytes:
    try:
        return msgspec.json.encode(body, enc_hook=lambda value: value.tolist())
    except (AttributeError, OverflowError, UnicodeError) as error:
        raise InputError(f"an argument cannot be sent as JSON: {error}") from None


def _pairs(parameters: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """The reverse of `_api/shapes/query_string.py`."""
    for name, value in parameters.items():
        if name == "where" and value is not None:
            yield from _where_pairs(value)
        elif isinstance(value, timedelta | np.timedelta64):
            yield name, _text(seconds_of(value))
        elif isinstance(value, Mapping):
            yield from ((f"{name}.{key}", _text(item)) for key, item in value.items())
        elif name == "column" and isinstance(value, list | tuple):
            yield from ((name, _text(item)) for item in value)
        elif value is not None:
            rows = np.atleast_2d(np.asarray(value, dtype=object))
            if name == "bandwidth" and len(rows) > 1:
                raise InputError("`bandwidth` takes one standard deviation per column, no matrix")
            yield from ((name, ",".join(map(_text, row))) for row in rows if len(row))


def _where_pairs(where: object) -> Iterator[tuple[str, str]]:
    if not isinstance(where, Mapping):
        raise InputError("`where` maps tags to their values, as in {'route': '/cart'}")
    for tag, given in where.items():
        several = isinstance(given, Iterable) and not isinstance(given, str)
        if not (values := labels_of(list(given) if several else [given])):
            raise InputError(f"`where` gives the tag {tag!r} no value; give one, or leave it out")
        for value in values:
            yield f"where.{tag}", "" if value is None or value != value else _text(value)


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return value if isinstance(value, str) else str(value).removesuffix(".0")
