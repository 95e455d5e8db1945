"""The figure by which a row of a benchmark is compared with the same row of a release.

It is the project's own time, rate, size or error where the row states one. The row's ratio would
hide a loss wherever the peer is the project's code too, as a node in memory is for a durable one.
A release gives these figures only as text, so both sides are read from text.
"""

import re
from dataclasses import dataclass

from benchmarks.measuring import Row

# Such as "34 ms against 86 ms", "2.8 ms + 1.8 ms against ...", "8,100 against 14,000 a second".
_QUANTITY = r"(\d[\d,.]*(?:e[-+]\d+)?) ?(ms|s|MB|%|)"
_OWN = re.compile(rf"{_QUANTITY}(?: \+ {_QUANTITY})? against .*?( a second| bytes)?")


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str
    lower_is_better: bool


def figure_of(row: Row) -> Figure:
    own = _OWN.fullmatch(row.figures)
    if not own:
        return Figure(row.ratio, "×", row.lower_is_better)
    number, unit, second_number, second_unit, last_words = own.groups()
    if unit in ("ms", "s"):
        time_ms = _milliseconds(number, unit) + _milliseconds(second_number or "0", second_unit)
        return Figure(time_ms, "ms", lower_is_better=True)
    value = float(number.replace(",", ""))
    return Figure(value, unit or (last_words or "").strip(), row.lower_is_better)


def _milliseconds(number: str, unit: str) -> float:
    return float(number) * (1e3 if unit == "s" else 1)
