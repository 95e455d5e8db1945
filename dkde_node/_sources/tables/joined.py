"""Files that were joined end to end, each with its own header and its own order of columns."""

from collections.abc import Callable, Sequence

from dkde_node._sources.tables.cells import CellReader
from dkde_node._sources.tables.layout import folded


class LaterHeaders:
    def __init__(self, names: Sequence[str], cells: CellReader) -> None:
        self._cells = cells
        self._names = list(map(_bare, names))
        self._known = set(self._names) - {""}
        self._words = {name for name in self._known if cells.kind(name) == "text"}
        # A row is looked at only if one of these is at either end of it.
        spelled = {
            own for name in names for own in (name, name.lower(), name.upper(), name.title())
        }
        self._signs = {mark + own for own in spelled - {""} for mark in ("", "\ufeff", "# ")}
        self._order: list[int | None] | None = None
        self._size = len(names)

    def followed(
        self, rows: list[list[str]], lines: Sequence[int], note: Callable[[int, list[str]], None]
    ) -> tuple[list[list[str]], Sequence[int]]:
        """The rows that are no headers, with their cells in the first header's order."""
        signs = self._signs
        if self._order is None and not any(r and (r[0] in signs or r[-1] in signs) for r in rows):
            return rows, lines
        kept, numbers = [], []
        for row, line in zip(rows, lines, strict=True):
            if row and (row[0] in signs or row[-1] in signs) and self._follow(row):
                note(line, row)
            else:
                kept.append(self._ordered(row))
                numbers.append(line)
        return kept, numbers

    def _follow(self, row: list[str]) -> bool:
        """Whether it is a header: it has most of the names, and no other number."""
        names = list(map(_bare, row))
        if self._words.isdisjoint(names) or 2 * len(self._known & {*names}) <= len(self._known):
            return False
        if any(n not in self._known and self._cells.kind(n) != "text" for n in names if n):
            return False
        if not self._known <= {*names} and not all(names):
            return False  # a row with gaps, whose label is also a column's name
        places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            places.setdefault(name, []).append(place)
        order = [places[name].pop(0) if places.get(name) else None for name in self._names]
        is_same = order == list(range(len(order))) and not any(names[len(order) :])
        self._order, self._size = None if is_same else order, len(row)
        return True

    def _ordered(self, row: list[str]) -> list[str]:
        if self._order is None or not row or row[0].startswith("# "):
            return row
        cells = [row[at] if at is not None and at < len(row) else "" for at in self._order]
        return cells + row[self._size :]  # a row with too many cells still has too many


def _bare(name: str) -> str:
    return folded(name.removeprefix("\ufeff").removeprefix("# ")).strip('"')
