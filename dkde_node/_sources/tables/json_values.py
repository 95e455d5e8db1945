"""One value of JSON as devices write it, and what lies at a path such as `sensor.values.0`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

import msgspec

from dkde_node import _limits as limits
from dkde_node._sources.tables.cells import Cell

BROKEN = object()

_STRING = r'"(?:[^"\\]|\\.)*+"?'
_NOT_BRACKET = re.compile(rf'{_STRING}|[^][{{}}"]+')
_SPECIAL = re.compile(rf"({_STRING})|[-+]?\b(?:nan|inf(?:inity)?)\b", re.IGNORECASE)
_decode = msgspec.json.Decoder().decode


def parsed(text: str) -> Cell:
    """`BROKEN` if it is no JSON, or too deep."""
    if is_too_deep(text):
        return BROKEN
    with suppress(msgspec.DecodeError, UnicodeError):
        return _decode(text)
    with suppress(msgspec.DecodeError, UnicodeError):
        return _decode(with_quoted_specials(text))
    return BROKEN


def with_quoted_specials(text: str) -> str:
    """Python and C write NaN and infinity bare, which JSON forbids. Quoted, they are cells."""
    return _SPECIAL.sub(lambda match: match[1] or f'"{match[0]}"', text)


def is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= limits.MAX_JSON_DEPTH:
        return False
    steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKET.sub("", text))
    return any(depth > limits.MAX_JSON_DEPTH for depth in accumulate(steps))


def at(value: Cell, path: str) -> Cell:
    """None if there is nothing. A key may hold dots itself, and a list's items count from 0."""
    if isinstance(value, list):
        index, dot, rest = path.partition(".")
        if not (index.isdecimal() and len(index) < 10 and int(index) < len(value)):
            return None
        return at(value[int(index)], rest) if dot else value[int(index)]
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    end = len(path)
    while (end := path.rfind(".", 0, end)) >= 0:
        if (found := at(value.get(path[:end]), path[end + 1 :])) is not None:
            return found
    return None


def inner_cells(row: dict[str, Cell], prefix: str = "") -> Iterator[tuple[str, Cell]]:
    """The path and the value of all that lies in the row's objects."""
    for key, cell in row.items():
        if isinstance(cell, dict) and len(prefix + key) < limits.MAX_NAME_CHARS:
            yield from inner_cells(cell, f"{prefix}{key}.")
        elif prefix:
            yield prefix + key, cell
