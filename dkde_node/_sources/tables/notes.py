"""What the reader did that its user should know, in a space that does not grow with the file."""

import re
from collections import Counter
from collections.abc import Sequence

_SHOWN_CHARS = 60
_SHOWN_ITEMS = 20
_LINE = re.compile(r"""('[^']*'|"[^"]*")|\bline(?= \d)""")


def shown(value: object) -> str:
    """A user's value for a message: quoted, short, and with no control characters."""
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARS else f"{text[:_SHOWN_CHARS]}..."


def listed(values: Sequence[object]) -> str:
    text = ", ".join(map(shown, values[:_SHOWN_ITEMS]))
    return text if len(values) <= _SHOWN_ITEMS else f"{text} and {len(values) - _SHOWN_ITEMS} more"


class Notes:
    """Single remarks, and for each kind of oddity its count and first case."""

    def __init__(self) -> None:
        self.unit = "line"  # what the format calls the place of a row
        self.aside = ""  # what may explain any error
        self._remarks: list[str] = []
        self._told: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, remark: str) -> None:
        self._remarks.append(remark)

    def count(self, kind: str, line: int, value: object) -> None:
        if kind not in self._first:
            self._first[kind] = f"line {line}: {shown(value)}"
        self._counts[kind] += 1

    def texts(self) -> list[str]:
        counted = (
            f"{kind}: {n:,}, first on {self._first[kind]}" for kind, n in self._counts.items()
        )
        return [self.worded(text) for text in (*self._remarks, *counted) if text not in self._told]

    def news(self) -> list[str]:
        """Each remark and each first case once. `texts` leaves out what it would only repeat."""
        firsts = (f"{kind}, first on {first}" for kind, first in self._first.items())
        fresh = [text for text in (*self._remarks, *firsts) if text not in self._told]
        self._told.update(fresh)
        return list(map(self.worded, fresh))

    def worded(self, text: str) -> str:
        return text if self.unit == "line" else _LINE.sub(lambda m: m[1] or self.unit, text)

    def fresh(self) -> "Notes":
        """A copy, for a reading that may be given up."""
        copy = Notes()
        copy.unit, copy.aside, copy._remarks = self.unit, self.aside, self._remarks.copy()
        return copy
