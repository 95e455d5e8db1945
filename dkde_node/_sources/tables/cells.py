"""What one cell means: a number, a label, or nothing.

A file has one decimal mark. It is learnt from cells that can be read in only one way, and a cell
that can be read in two, or that contradicts it, stops the reading rather than be guessed at.
"""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._errors import InputError
from dkde_node._sources.tables.notes import Notes, listed, shown
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.units import Quantity, quantity_in

Cell = Any  # text, or any value of JSON
Kind = Literal["number", "quantity", "missing", "text"]  # a quantity has a usual unit

_MISSING_LABEL = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
_MISSING = re.compile(
    r"[-–—.*?]*|n\.?[ad]\.?|n/d|[-+]nan|none|nil|missing|undefined"
    r"|#(div/0!|value!|ref!|num!|null!|name\?|nv)"
)
_OTHER = {".": ",", ",": "."}
_IP_ADDRESS = r"\d+(?:\.\d+){3}$"
_NUMBER = {
    mark: re.compile(
        rf"(?!{_IP_ADDRESS})[-+]?(?=[{mark}]?\d)"
        rf"(?:[1-9]\d{{0,2}}([{other} '\u2019])\d{{3}}(?:\1\d{{3}})*+|\d*+)"
        rf"(?:[{mark}]\d*+)?(?:e[-+]?\d++)?|[-+]?inf(?:inity)?"
    )
    for mark, other in _OTHER.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", f"{other} '\u2019") for mark, other in _OTHER.items()}
_ACCOUNTING_MINUS = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_WHOLE_LABEL = re.compile(r"(-?[0-9]+)[.,]0{1,2}")  # how pandas writes 1 in a column with gaps


def _tidied(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    text = cell.strip().lower()
    negative = _ACCOUNTING_MINUS.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _readings(text: str) -> dict[str, float]:
    """The value of tidied text under each decimal mark that makes it a number."""
    return {
        mark: float(text.translate(_TO_PLAIN[mark]))
        for mark, form in _NUMBER.items()
        if form.fullmatch(text)
    }


class CellReader:
    def __init__(self, options: ReadOptions, notes: Notes) -> None:
        self._notes = notes
        self._literal_labels = options.literal_labels
        self._given = options.decimal or _OTHER.get(options.thousands or "")
        self._decimal = self._given
        self._grouped = self._given is not None  # whether the other mark is known to group digits
        self._doubted = ","
        self._comma_may_split = False
        self._forgives = False
        self._units: dict[str, str] = {}  # by column
        self._spellings = {_tidied(spelling) for spelling in options.missing}
        self._sentinels = [
            readings.get(self._given or ".", next(iter(readings.values())))
            for readings in map(_readings, self._spellings)
            if readings
        ]

    def kind(self, cell: Cell) -> Kind:
        """What the cell could be, before the decimal mark is known."""
        if not isinstance(cell, str):
            return "missing" if cell is None else "number" if type(cell) in (int, float) else "text"
        text = _tidied(cell)
        if any(_NUMBER[mark].fullmatch(text) for mark in self._given or ".,"):
            return "number"
        if self._is_missing(text):
            return "missing"
        return "quantity" if (found := self._quantity(cell)) and found.is_usual else "text"

    def units_of(self, cells: Sequence[Cell]) -> list[str]:
        """Those of a column, the most common first; none unless most of its cells have one."""
        units = Counter(found.unit for found in map(self._quantity, cells) if found)
        if not units:
            return []
        told = sum(self.kind(own) != "missing" and own not in ("0", 0) for own in cells)
        return [unit for unit, _ in units.most_common()] if 2 * units.total() > told else []

    def learn_unit(self, cells: Sequence[Cell], column: str) -> None:
        """One unit throughout a column is dropped."""
        if units := self.units_of(cells):
            if len(units) > 1 and not self._forgives:
                raise _mixed(column, units)
            if column not in self._units:
                self._notes.add(f"the unit {shown(units[0])} is dropped from column {column}")
            self._units[column] = units[0]
            self.learn(found.number for found in map(self._quantity, cells) if found)

    def forgive(self) -> None:
        """From now on a cell that would stop the reading is read as missing, with a note."""
        self._forgives = True

    def doubt_points(self) -> None:
        """Take 1.234 to be as ambiguous as 1,234, as it is where semicolons part the cells."""
        self._doubted = ".,"

    def doubt_commas(self) -> None:
        """Take 1,5 to be ambiguous too, as it is on a line of its own with no header above."""
        self._comma_may_split = True

    def learn(self, cells: Iterable[Cell]) -> None:
        """Settle the marks, if they are still open and these cells agree on them."""
        marks: set[str] = set()
        grouped: set[str] = set()
        for cell in cells:
            if isinstance(cell, str) and ("," in cell or "." in cell):
                readings = _readings(_tidied(cell))
                if len(readings) == 1:
                    marks.update(readings)
                    grouped.update(mark for mark in readings if _OTHER[mark] in cell)
        if self._decimal is None and len(marks) == 1 and not self._comma_may_split:
            self._decimal = marks.pop()
        self._grouped |= self._decimal in grouped

    def numbers(self, cells: list[Cell], lines: Sequence[int], column: str) -> Floats:
        """One column's values, with NaN for what is missing or unreadable."""
        if column in self._units:
            cells = [self._bare(cell, n, column) for cell, n in zip(cells, lines, strict=True)]
        plain = self._plain(cells)
        try:
            values = np.fromiter(map(float, plain), np.float64, len(cells))
        except (ValueError, OverflowError):
            values = np.empty(len(cells))
            for row, text in enumerate(plain):
                try:
                    values[row] = float(text)
                except (ValueError, OverflowError):
                    values[row] = self._number(cells[row], lines[row], column)
        if self._sentinels:
            values[np.isin(values, self._sentinels)] = np.nan
        return values

    def labels(self, cells: list[Cell], lines: Sequence[int]) -> list[str | None]:
        texts = [cell if isinstance(cell, str) else _json_label(cell) for cell in cells]
        known = {text: self._label(text.strip()) for text in set(texts)}
        lost = {text for text, label in known.items() if label is None and text.strip()}
        if lost:
            kind = "labels read as missing (--literal-labels keeps the likes of NA)"
            for text, line in zip(texts, lines, strict=True):
                if text in lost:
                    self._notes.count(kind, line, text)
        return [known[text] for text in texts]

    def tags(self, cells: list[Cell], lines: Sequence[int], column: str) -> list[str | None]:
        """As written: NA may be a region, and 1.0 a version."""
        texts = [cell if isinstance(cell, str) else _json_tag(cell) for cell in cells]
        for cell, line in zip(cells, lines, strict=True):
            if isinstance(cell, list | dict):
                self._notes.count(
                    f"lists and objects in column {column}, read as no tag", line, cell
                )
        known = {
            t: None if _tidied(t) in self._spellings else t.strip() or None for t in set(texts)
        }
        return [known[text] for text in texts]

    def sole_reading(self, text: str) -> float | None:
        """The number, if it is one under just one decimal mark. Nothing is learnt from it."""
        values = set(_readings(_tidied(text)).values())
        return values.pop() if len(values) == 1 else None

    def _quantity(self, cell: Cell) -> Quantity | None:
        found = quantity_in(cell)
        return found if found and _readings(_tidied(found.number)) else None

    def _bare(self, cell: Cell, line: int, column: str) -> Cell:
        """A cell without its column's unit. Only 0 is the same in every unit."""
        unit, found = self._units[column], quantity_in(cell)
        if found and found.unit == unit:
            return found.number
        if found and not self._forgives:
            raise InputError(f"line {line}: {_mixed(column, [unit, found.unit])}")
        if found or (self.kind(cell) == "number" and self.sole_reading(str(cell)) != 0):
            if self._label(str(cell)) is not None:  # else it is a spelling of a missing value
                kind = f"cells without the unit {shown(unit)} in column {column}, read as missing"
                self._notes.count(kind, line, cell)
            return None
        return cell

    def _plain(self, cells: list[Cell]) -> list[Cell]:
        """The cells such that `float` either reads each correctly or refuses it."""
        unsafe = {".": "_", ",": "_.", None: "_."}[self._decimal]
        try:
            text = "".join(cells)
        except TypeError:
            return [cell if type(cell) in (int, float) else "" for cell in cells]
        if any(character in text for character in unsafe):
            cells = ["" if "_" in cell or unsafe[-1] in cell else cell for cell in cells]
        return [cell.replace(",", ".") for cell in cells] if self._decimal == "," else cells

    def _number(self, cell: Cell, line: int, column: str) -> float:
        if cell is None or cell == "":
            return math.nan
        if isinstance(cell, str):
            text = _tidied(cell)
            if readings := _readings(text):
                # A KeyError is for a number only under the mark that the user ruled out.
                with suppress(KeyError, *([InputError] if self._forgives else [])):
                    return readings[self._mark(text, readings, line)]
            if self._is_missing(text):
                return math.nan
        self._notes.count(f"unreadable cells in column {column}, read as missing", line, cell)
        return math.nan

    def _mark(self, text: str, readings: dict[str, float], line: int) -> str:
        """The decimal mark by which to read a number."""
        if self._given or not ("." in text or "," in text):
            return self._given or "."
        place = f"line {line}: {shown(text)}"
        if self._comma_may_split and "," in text:
            raise InputError(
                f"{place} may be one number or two; "
                "say which with --decimal ',' or --thousands ',', or with --delimiter ','"
            )
        if len(readings) == 1:
            (mark,) = readings
            if self._decimal not in (None, mark):
                raise InputError(
                    f"{place} contradicts the decimal mark {self._decimal!r} of other numbers; "
                    "mend the file, or choose with --decimal, which rejects the rows that differ"
                )
            self._grouped |= _OTHER[mark] in text
        else:
            mark = "." if "." in text else ","
            if self._decimal == _OTHER[mark] and self._grouped:
                return _OTHER[mark]
            if self._decimal == _OTHER[mark] or (self._decimal is None and mark in self._doubted):
                raise InputError(
                    f"{place} may be {readings[mark]:g} or {readings[_OTHER[mark]]:g}; "
                    f"say which with --decimal {mark!r} or --thousands {mark!r}"
                )
        self._decimal = mark
        return mark

    def _is_missing(self, text: str) -> bool:
        return text in _MISSING_LABEL or text in self._spellings or bool(_MISSING.fullmatch(text))

    def _label(self, text: str) -> str | None:
        tidy = _tidied(text)
        if not text or tidy in self._spellings:
            return None
        if self._sentinels and _readings(tidy).get(self._decimal or ".") in self._sentinels:
            return None
        if self._literal_labels:
            return text
        if whole := _WHOLE_LABEL.fullmatch(text):
            return whole[1]
        return None if tidy in _MISSING_LABEL else text


def _mixed(column: str, units: Sequence[str]) -> InputError:
    return InputError(
        f"column {column} mixes the units {listed(units)}; convert it to one, or leave it out "
        "with --columns"
    )


def as_text(cell: Cell) -> str:
    """As it was written, or as JSON writes it."""
    return cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell)


def _json_tag(value: Cell) -> str:
    return _json_label(value).removesuffix(".0") if value == value else ""


def _json_label(value: Cell) -> str:
    return str(value).lower() if isinstance(value, int | float) else ""
