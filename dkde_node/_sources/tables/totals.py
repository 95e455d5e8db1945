"""Rows that sum up others, and would count them twice."""

import re
from collections import Counter
from collections.abc import Sequence

from dkde_node._sources.tables.cells import CellReader

WORDS = ("total", "sum", "summe", "gesamt", "average", "mean", "aggregate", "ergebnis")

_WORD = rf"(?:grand |sub[- ]?|zwischen|gesamt)?(?:{'|'.join(WORDS)})[sd]?"
_ALONE = re.compile(rf"\s*{_WORD}:?\s*", re.IGNORECASE)
_OF_A_GROUP = re.compile(rf"\s*(?:(.+) {_WORD}|{_WORD}:? (?:for |of )?(.+?)):?\s*", re.IGNORECASE)
_LONGEST_CELL = 250


class Totals:
    """A word that the first row or many rows have is a class, and `North Total` may be a name.

    But not in a row that lacks a text which the others all have, or just below the rows of `North`.
    """

    def __init__(self, head: Sequence[list[str]], cells: CellReader) -> None:
        words = Counter(cell for row in head for cell in row if _ALONE.fullmatch(cell))
        self._classes = {word for word, n in words.items() if n > 1 or word in head[0]}
        plain = [row for row in head if not any(map(_has_word, row))]
        self._texts = [
            place
            for place, column in enumerate(zip(*plain, strict=False))
            if all(map(str.strip, column)) and cells.kind(column[0]) == "text"
        ]

    def has(self, row: list[str], above: Sequence[str]) -> bool:
        marked = [place for place, cell in enumerate(row) if _has_word(cell)]
        if marked and any(at < len(row) and not row[at].strip() for at in self._texts):
            return True
        for place in marked:
            group = _OF_A_GROUP.fullmatch(row[place])
            if group and place < len(above) and above[place].strip() == (group[1] or group[2]):
                return True
            if _ALONE.fullmatch(row[place]) and row[place] not in self._classes:
                return True
        return False


def _has_word(cell: str) -> bool:
    return len(cell) < _LONGEST_CELL and bool(_ALONE.fullmatch(cell) or _OF_A_GROUP.fullmatch(cell))
