"""What a stream is: its columns, their kinds, and how it is smoothed, windowed and coarsened.

The bounds in the annotations describe a field to OpenAPI, and msgspec applies them only when it
decodes. So the constructors check them too.
"""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta
from msgspec.structs import force_setattr, replace

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._model.names import Name, check_name, check_tag_names

_VALUE = Meta(ge=-limits.MAX_MAGNITUDE, le=limits.MAX_MAGNITUDE)
_WIDTH = Meta(ge=1 / limits.MAX_MAGNITUDE, le=limits.MAX_MAGNITUDE)
_WINDOW = Meta(ge=limits.MIN_WINDOW_S, le=limits.MAX_WINDOW_S)
_HISTORY = Meta(ge=limits.MIN_HISTORY_S, le=limits.MAX_WINDOW_S)
_COARSE = Meta(
    ge=0, le=1e11, description="Set by nodes: rows up to this Unix time may come from wide buckets."
)
_SITE = Meta(
    ge=1,
    le=limits.MAX_MIN_ROWS,
    description="Set by nodes: the highest --min-rows of a node that has the stream.",
)
_FLOOR = Meta(ge=0, le=limits.MAX_WEIGHT)

BandwidthRule = Literal["auto", "adaptive", "scott", "silverman"]
Missing = Literal["reject", "keep"]  # what becomes of a row that lacks some values
Scale = Literal["linear", "log"]
Value = Annotated[float, _VALUE]
Width = Annotated[float, _WIDTH]
Widths = Annotated[tuple[Width, ...], Meta(min_length=1, max_length=limits.MAX_COLUMNS)]


class Column(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A numeric column: plain, on a log scale, bounded or periodic."""

    name: Name
    scale: Scale = "linear"
    lower: Value | None = None
    upper: Value | None = None
    period: Width | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "name", check_name("a column's name", self.name))
        force_setattr(self, "scale", _word("`scale`", self.scale, Scale))
        for field, bounds, endless in (
            ("lower", _VALUE, -math.inf),
            ("upper", _VALUE, math.inf),
            ("period", _WIDTH, math.inf),
        ):
            if (given := getattr(self, field)) is not None:
                is_open = given == endless or given != given  # NaN is how a data frame says None
                what = f"`{field}` of column {self.name!r}"
                force_setattr(self, field, None if is_open else _number(what, given, bounds))
        self._check_kind()

    def _check_kind(self) -> None:
        bounded = self.lower is not None or self.upper is not None
        if self.period is not None and (bounded or self.scale == "log"):
            raise InputError(f"column {self.name!r} is periodic, so it takes no bound or log scale")
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise InputError(f"column {self.name!r} needs `lower` below `upper`")
        if self.scale == "log" and (
            (self.lower is not None and self.lower < 0)
            or (self.upper is not None and self.upper <= 0)
        ):
            raise InputError(f"column {self.name!r} is on a log scale, so bounds must be positive")


class Definition(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A fixed bandwidth is one standard deviation per column, or one for all."""

    columns: Annotated[tuple[Column, ...], Meta(min_length=1, max_length=limits.MAX_COLUMNS)]
    bandwidth: BandwidthRule | Width | Widths = "auto"
    window_s: Annotated[float, _WINDOW] | None = None
    min_kernel_weight: Annotated[float, _FLOOR] | None = None
    tags: Annotated[tuple[Name, ...], Meta(max_length=limits.MAX_TAGS)] = ()
    history_s: Annotated[float, _HISTORY] | None = None
    missing: Missing = "reject"
    coarse_until: Annotated[float, _COARSE] | None = None
    site_min_rows: Annotated[int, _SITE] | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "columns", tuple(self.columns))
        self._check_columns()
        force_setattr(self, "bandwidth", self._checked_bandwidth())
        numbers = ("window_s", _WINDOW), ("min_kernel_weight", _FLOOR), ("history_s", _HISTORY)
        for field, bounds in (*numbers, ("coarse_until", _COARSE)):
            if (given := getattr(self, field)) is not None:
                force_setattr(self, field, _number(f"`{field}`", given, bounds))
        if self.site_min_rows is not None:
            least = int(_number("`site_min_rows`", self.site_min_rows, _SITE))
            force_setattr(self, "site_min_rows", least)
        force_setattr(self, "missing", _word("`missing`", self.missing, Missing))
        force_setattr(self, "tags", check_tag_names("`tags`", self.tags))
        if self.history_s and self.history_s < (self.window_s or 0):
            raise InputError("`history_s` is shorter than `window_s`; make it at least as long")

    @property
    def keeps_history(self) -> bool:
        """Rows under a floor are not replicated: few time slices would be heavy enough."""
        return self.history_s is not None and not self.min_kernel_weight

    @property
    def span_s(self) -> float:
        """How far back a query reaches if it does not say: the window, or else all that is kept."""
        return self.window_s or self.history_s or math.inf

    def plain(self) -> Definition:
        """As release 0.1.0 knows it: bare, and without `adaptive`."""
        own = self.bare()
        return replace(own, bandwidth="auto") if own.bandwidth == "adaptive" else own

    def bare(self) -> Definition:
        """Without tags, history and gaps."""
        is_plain = not (self.tags or self.history_s) and self.missing == "reject"
        own = self.as_given()
        return own if is_plain else replace(own, tags=(), history_s=None, missing="reject")

    def as_given(self) -> Definition:
        """Without what nodes have noted of its rows."""
        own = self.marked(None)
        return own if own.coarse_until is None else replace(own, coarse_until=None)

    def marked(self, min_rows: int | None) -> Definition:
        """With that `site_min_rows`."""
        least = min_rows or None
        return self if least == self.site_min_rows else replace(self, site_min_rows=least)

    def keeping(self, earlier: Definition) -> Definition:
        """With the earlier one's tags too, as far as they fit, and its history if this has none."""
        tags = tuple(dict.fromkeys([*self.tags, *earlier.tags]))[: limits.MAX_TAGS]
        history_s = self.history_s or (
            earlier.history_s and max(earlier.history_s, self.window_s or 0)
        )
        until = max(self.coarse_until or 0, earlier.coarse_until or 0) or None
        if (tags, history_s, until) == (self.tags, self.history_s, self.coarse_until):
            return self
        return replace(self, tags=tags, history_s=history_s, coarse_until=until)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def _check_columns(self) -> None:
        count = len(self.columns)
        if count > limits.MAX_COLUMNS:
            raise LimitError(f"a stream has at most {limits.MAX_COLUMNS} columns, not {count}")
        if not count or not all(isinstance(column, Column) for column in self.columns):
            raise InputError("`columns` must hold one `Column` or more")
        names = self.names
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"two columns are named {name!r}; give each its own name")

    def _checked_bandwidth(self) -> str | float | tuple[float, ...]:
        given, what = self.bandwidth, "`bandwidth`"
        if isinstance(given, str):
            return _word(what, given, BandwidthRule)
        if not isinstance(given, tuple):
            return _number(what, given, _WIDTH)
        if len(given) not in (1, len(self.columns)):
            raise InputError(
                f"{what} has {len(given)} values for {len(self.columns)} columns; "
                "give one per column, or one for all"
            )
        return tuple(_number(what, width, _WIDTH) for width in given)


def _word(what: str, given: object, choices: object) -> str:
    words: tuple[str, ...] = get_args(choices)
    if given not in words:
        raise InputError(f"{what} is one of {', '.join(words)}, not {repr(given)[:80]}")
    return words[words.index(given)]


def _number(what: str, given: Any, bounds: Meta) -> float:
    """A plain float, whether it came as an integer or from numpy."""
    if not (hasattr(given, "__float__") and bounds.ge <= given <= bounds.le):
        raise InputError(
            f"{what} must be a number from {bounds.ge:g} to {bounds.le:g}, not {repr(given)[:80]}"
        )
    return float(given)
