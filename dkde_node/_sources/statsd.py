"""One line of StatsD, with DogStatsD's extensions: `name:1.5:2|ms|@0.1|#key:value,flag`.

The other dialects write their tags into the name: `name,key=value` (InfluxDB), `name;key=value`
(Graphite), `name#key=value` (Librato) and `name[key=value]` (SignalFx).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dkde_node import _limits as limits
from dkde_node._sources.naming import stream_named

_SAMPLED_TYPES = {"ms", "h", "d"}
_OTHER_TYPES = {"c", "g", "s", "kv", "m"}
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TAGS_BEGIN = re.compile(r"([,;#\[])[^=:]*=")
_READING = re.compile(rb":[^:|]+\|(?:ms|kv|[hdcgsm])(?:\|@[^:|]+)?(?=[:|]|$)")
_FLAG = "true"  # the value of a tag that has only a name

_Pair = tuple[str, str, str]  # a tag's name, the sign after it if there is one, and its value


@dataclass(frozen=True, slots=True)
class Metric:
    stream: str
    values: list[float]
    weight: float
    label: str | None
    tags: tuple[str | None, ...] = ()  # the value of each tag that is kept


def parse(
    line: bytes, label_tag: str | None, tags: Sequence[str] = ()
) -> Metric | Literal["malformed", "ignored"]:
    """Counters, gauges, sets, events and service checks are sound, but are no samples."""
    if line.startswith((b"_e{", b"_sc|")):
        return "ignored"
    try:
        head, kind, *extras = line.decode().strip().split("|")
        name, *values = head.split(":")
        pairs: list[_Pair] = []
        if values and (begin := _TAGS_BEGIN.search(name)):
            # These dialects send one value to a line, so any other colon belongs to a tag.
            name, pairs = _without_tags(head.rpartition(":")[0], begin.start())
            values = values[-1:]
        if not (values and name.strip(".")) or len(name) > limits.MAX_NAME_CHARS:
            return "malformed"
        if kind not in _SAMPLED_TYPES:
            return "ignored" if kind in _OTHER_TYPES else "malformed"
        rate = 1.0
        for extra in extras:
            if extra.startswith("@"):
                rate = _number(extra[1:])
            elif extra.startswith("#") and (tags or label_tag is not None):
                pairs = [tag.partition(":") for tag in extra[1:].split(",")] + pairs
        if not 1 / limits.MAX_WEIGHT <= rate <= 1:
            return "malformed"
        given = {key: value if sign else None for key, sign, value in reversed(pairs)}
        return Metric(
            stream_named(name),
            [_number(value) for value in values],
            1 / rate,
            None if label_tag is None else _short(given.get(label_tag)),
            tuple([_FLAG if (own := given.get(tag, "")) is None else _short(own) for tag in tags]),
        )
    except ValueError:
        return "malformed"


def single_lines(line: bytes) -> list[bytes]:
    """Etsy's `name:1|ms:2|ms` repeats the type with each value. Any other gives no lines."""
    body, mark, tags = line.strip().partition(b"|#")
    name = body.partition(b"|")[0].rpartition(b":")[0]
    readings = _READING.findall(body, len(name))
    if len(readings) < 2 or name + b"".join(readings) != body:
        return []
    return [name + reading + mark + tags for reading in readings]


def _without_tags(text: str, begin: int) -> tuple[str, list[_Pair]]:
    name, style, listed = text[:begin], text[begin], text[begin + 1 :]
    if style == "[":
        listed, bracket, rest = listed.rpartition("]")
        if not bracket:
            raise ValueError(text)
        name += rest
    return name, [tag.partition("=") for tag in listed.split(";" if style == ";" else ",")]


def _short(value: str | None) -> str | None:
    """One that is too long stays too long."""
    return value[: limits.MAX_NAME_CHARS + 1] if value else None


def _number(text: str) -> float:
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    return float(text)
