"""What the reader did that its user should know, in a space that does not grow with the file."""

from collections import Counter
from collections.abc import Sequence

_SHOWN_CHARS = 60
_SHOWN_ITEMS = 20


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
        self._remarks: list[str] = []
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
        return [*self._remarks, *counted]
