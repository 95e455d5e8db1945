"""What a cell of the time column means, in Unix seconds.

Only what can be read in one way is read without an option: RFC 3339 with its usual variants, and
Unix time, whose unit shows in its size. Nothing is guessed, least of all a zone.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import product

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._sources.tables.cells import Cell, CellReader
from dkde_node._sources.tables.notes import Notes, shown
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.time_options import (
    SPREADSHEET,
    UNITS_PER_SECOND,
    time_pattern,
    zone_named,
)

_LIKELY_S = 1e8, 1e10  # the years 1973 to 2286, in which no two units can be confused
_SLASHED_DATE = re.compile(r"^(\d{4})/(\d\d)/(\d\d)")
_ZONE = re.compile(r" ?(?:UTC|GMT|Z)$| ([-+]\d\d:?\d\d)(?: [A-Z]{3,5})?$")
_ROUNDED = re.compile(r"\d(?:[.,]\d{0,8})?[eE]\+?\d+")  # as a spreadsheet saves a long number
_LONGEST_CELL = 100
_DAY_ZERO = datetime(1899, 12, 30)
_DAYS = 61, 110_000  # a spreadsheet's, from March 1900, before which programs differ, to 2201
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_UNIX_TIME = re.compile(r"1\d{9}(\.\d+|(\d{3}){0,3}(\.0)?)")
_NAME_OF_TIMES = re.compile(r"stamp|date|epoch|^ts$|^t$|^time$|_at$|_time$", re.IGNORECASE)

# Each completes "times that ...".
_MISSING = "are missing"
_NO_ZONE = "have no zone (give --timezone, such as UTC, local or Europe/Berlin)"
_CLOCK_CHANGE = "came twice or never, as the clocks changed (give --timezone as an offset)"
_NO_UNIT = "are no Unix time of these years (give --time-format s, ms, us, ns, excel or a pattern)"
_LOST_DIGITS = "have lost digits to an exponent (save them in full, or give --time-format s)"
_UNKNOWN = "are neither RFC 3339 nor Unix time (give --time-format)"
_UNLIKE = "do not fit --time-format"

# Patterns to suggest.
_DATES = (
    *(f"{a}{mark}{b}{mark}{year}" for mark in "/.-" for year in ("%Y", "%y")
      for a, b in (("%d", "%m"), ("%m", "%d"))),
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y %m %d", "%d/%b/%Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%a, %d %b %Y"),
)  # fmt: skip
_CLOCKS = (
    *("", " %H", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %H.%M.%S", " %I:%M %p", " %I:%M:%S %p"),
    *(" %H:%M:%S %z", ":%H:%M:%S %z", " %H:%M:%S GMT"),
)
_SAMPLED_CELLS = 50


class TimeReader:
    def __init__(self, options: ReadOptions, cells: CellReader, notes: Notes) -> None:
        self._cells, self._notes = cells, notes
        pattern = None if options.time_format is None else time_pattern(options.time_format)
        self._per_second = UNITS_PER_SECOND.get(pattern or "")
        self._counts_days = pattern == SPREADSHEET
        self._pattern = None if self._per_second or self._counts_days else pattern
        # In these formats a true date comes as RFC 3339, whatever the cells of text are like.
        self._has_true_dates = options.format in ("xlsx", "parquet")
        self._knows_zone = options.timezone is not None
        self._zone = None if options.timezone is None else zone_named(options.timezone)

    def times(self, columns: Sequence[list[Cell]], lines: Sequence[int]) -> Floats:
        """NaN for each that cannot be read."""
        texts = _texts(columns)
        known = {text: self._read(text) for text in set(texts)}
        times = np.empty(len(texts))
        for row, text in enumerate(texts):
            if isinstance(found := known[text], str):
                self._notes.count(f"rows rejected for times that {found}", lines[row], text)
            times[row] = math.nan if isinstance(found, str) else found
        return times

    def complaint(self, columns: Sequence[list[Cell]], lines: Sequence[int]) -> str | None:
        """Why most of a table's first times cannot be read, if that is so."""
        cells = [(text, self._read(text)) for text in _texts(columns)]
        told = [at for at, (_, found) in enumerate(cells) if found not in (_MISSING, _CLOCK_CHANGE)]
        faulty = [at for at in told if isinstance(cells[at][1], str)]
        if 2 * len(faulty) <= len(told):
            return None
        text, fault = cells[faulty[0]]
        place = f"line {lines[faulty[0]]}: {shown(text)}"
        sample = [cells[at][0] for at in faulty[:: -(-len(faulty) // _SAMPLED_CELLS)]]
        patterns = _fitting(text, sample) if fault in (_UNKNOWN, _UNLIKE) else []
        if fault == _NO_UNIT and _COMPACT_DATE.fullmatch(text):
            patterns = ["%Y%m%d%H%M%S"[: len(text) - 2]]
        options = " or ".join(f"--time-format {pattern!r}" for pattern in patterns)
        if patterns and not self._knows_zone and "%z" not in patterns[0]:
            options += ", and give its --timezone"
        if len(patterns) > 1:
            return f"{place} may have the day or the month first; say which with {options}"
        if patterns:
            return f"{place} is among times that {fault}; they fit {options}"
        return f"{place} is among times that {fault}"

    def _read(self, text: str) -> float | str:
        """The time, or its fault."""
        if len(text) > _LONGEST_CELL:
            return _UNKNOWN
        if self._pattern:
            with suppress(ValueError):
                return self._placed(datetime.strptime(text, self._pattern))
            if self._has_true_dates and text[4:5] == "-":
                with suppress(ValueError):
                    return self._placed(datetime.fromisoformat(text))
        elif (number := self._number(text)) is not None:
            return self._from_number(number, text)
        elif not self._per_second:
            with suppress(ValueError):
                return self._placed(_from_iso(text))
        if self._cells.kind(text) == "missing":
            return _MISSING
        return _UNLIKE if self._pattern or self._per_second else _UNKNOWN

    def _number(self, text: str) -> float | None:
        if ":" in text:
            return None
        try:
            return float(text)
        except ValueError:
            return self._cells.sole_reading(text)

    def _from_number(self, number: float, text: str) -> float | str:
        if math.isnan(number):
            return _MISSING
        if self._counts_days:
            if not _DAYS[0] <= number < _DAYS[1]:
                return _UNLIKE
            return self._placed(_DAY_ZERO + timedelta(milliseconds=round(number * 86_400_000)))
        if self._per_second:
            return number / self._per_second
        for per_second in UNITS_PER_SECOND.values():
            if _LIKELY_S[0] <= number / per_second < _LIKELY_S[1]:
                return _LOST_DIGITS if _ROUNDED.fullmatch(text) else number / per_second
        return _NO_UNIT

    def _placed(self, moment: datetime) -> float | str:
        if moment.tzinfo is not None:
            return moment.timestamp()
        if not self._knows_zone:
            return _NO_ZONE
        if isinstance(self._zone, timezone):  # a fixed offset
            return datetime.combine(moment, moment.time(), self._zone).timestamp()
        try:
            first, second = (moment.replace(tzinfo=self._zone, fold=n).timestamp() for n in (0, 1))
        except (OverflowError, OSError):
            return _UNKNOWN
        return first if first == second else _CLOCK_CHANGE


def looks_like_times(sample: Sequence[Cell], name: str) -> bool:
    """Dates such as 20260301, or Unix times. Without a telling name, they must be in order."""
    texts = [text for text in _texts([list(sample)]) if text]
    if not any(all(map(form.fullmatch, texts)) for form in (_COMPACT_DATE, _UNIX_TIME)):
        return False
    in_order = len(set(texts)) > 2 and sorted(texts) in (texts, texts[::-1])
    return bool(texts) and (in_order or bool(_NAME_OF_TIMES.search(name)))


def _texts(columns: Sequence[list[Cell]]) -> list[str]:
    """A time that is spread over several columns is read with a space between its parts."""
    parts = [["" if cell is None else str(cell).strip() for cell in cells] for cells in columns]
    if len(parts) == 1:
        return parts[0]
    return [" ".join(row) if all(row) else "" for row in zip(*parts, strict=True)]


def _from_iso(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        tidy = _SLASHED_DATE.sub(r"\1-\2-\3", " ".join(text.upper().split()))
        return datetime.fromisoformat(_ZONE.sub(lambda found: found[1] or "Z", tidy))


def _fitting(first: str, others: Sequence[str]) -> list[str]:
    """Of the usual patterns that fit the first text, those that fit most of the others."""
    patterns = [date + clock for date, clock in product(_DATES, _CLOCKS)]
    fits = {p: sum(_fits(text, p) for text in others) for p in patterns if _fits(first, p)}
    best = [pattern for pattern, count in fits.items() if count == max(fits.values())]
    return best if all("%m" in pattern for pattern in best) else best[:1]


def _fits(text: str, pattern: str) -> bool:
    try:
        datetime.strptime(text, pattern)
    except ValueError:
        return False
    return True
