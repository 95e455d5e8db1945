"""One line of StatsD, with DogStatsD's extensions: `name:1.5:2|ms|@0.1|#key:value,flag`."""

import re
from dataclasses import dataclass
from typing import Literal

from dkde_node import _limits as limits

_SAMPLED_TYPES = {"ms", "h", "d"}
_OTHER_TYPES = {"c", "g", "s", "kv", "m"}
_NOT_IN_A_STREAM_NAME = re.compile(r"[^A-Za-z0-9._-]")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Metric:
    stream: str
    values: list[float]
    weight: float
    label: str | None


def parse(line: bytes, label_tag: str | None) -> Metric | Literal["malformed", "ignored"]:
    """Counters, gauges, sets, events and service checks are sound, but are no samples."""
    if line.startswith((b"_e{", b"_sc|")):
        return "ignored"
    try:
        head, kind, *extras = line.decode().strip().split("|")
        name, *values = head.split(":")
        if not (values and name.strip(".")) or len(name) > limits.MAX_NAME_CHARS:
            return "malformed"
        if kind not in _SAMPLED_TYPES:
            return "ignored" if kind in _OTHER_TYPES else "malformed"
        rate, label = 1.0, None
        for extra in extras:
            if extra.startswith("@"):
                rate = _number(extra[1:])
            elif extra.startswith("#") and label_tag is not None:
                tags = (tag.partition(":") for tag in extra[1:].split(","))
                label = next((value for key, _, value in tags if key == label_tag), None)
        if not 1 / limits.MAX_WEIGHT <= rate <= 1:
            return "malformed"
        stream = _NOT_IN_A_STREAM_NAME.sub("_", name)
        return Metric(stream, [_number(value) for value in values], 1 / rate, label or None)
    except ValueError:
        return "malformed"


def _number(text: str) -> float:
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    return float(text)
