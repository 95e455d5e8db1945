"""What a stream is: its columns, their kinds, and how it is smoothed, windowed and coarsened.

The same structs validate REST bodies, the settings file, stored data and peers' messages.
"""

from __future__ import annotations

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from dkde_node import _limits as limits
from dkde_node._errors import InputError

BandwidthRule = Literal["auto", "scott", "silverman"]
Name = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARS)]
Label = str | None  # None marks the rows that came without one
Value = Annotated[float, Meta(ge=-limits.MAX_MAGNITUDE, le=limits.MAX_MAGNITUDE)]
Width = Annotated[float, Meta(ge=1 / limits.MAX_MAGNITUDE, le=limits.MAX_MAGNITUDE)]
Widths = Annotated[tuple[Width, ...], Meta(min_length=1, max_length=limits.MAX_COLUMNS)]

STREAM_NAME_PATTERN = rf"[A-Za-z0-9._-]{{1,{limits.MAX_NAME_CHARS}}}"


def check_stream_name(name: str) -> str:
    if not re.fullmatch(STREAM_NAME_PATTERN, name) or name in (".", ".."):
        raise InputError(
            f"{name[:80]!r} is not a stream name: use 1 to {limits.MAX_NAME_CHARS} letters, "
            "digits, '.', '_' or '-'"
        )
    return name


class Column(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A numeric column: plain, on a log scale, bounded or periodic."""

    name: Name
    scale: Literal["linear", "log"] = "linear"
    lower: Value | None = None
    upper: Value | None = None
    period: Width | None = None

    def __post_init__(self) -> None:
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
    window_s: Annotated[float, Meta(ge=0.01, le=limits.MAX_WINDOW_S)] | None = None
    min_kernel_weight: Annotated[float, Meta(ge=0, le=limits.MAX_WEIGHT)] | None = None

    def __post_init__(self) -> None:
        names = self.names
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"two columns are named {name!r}; give each its own name")
        if isinstance(self.bandwidth, tuple) and len(self.bandwidth) not in (1, len(names)):
            raise InputError(
                f"`bandwidth` has {len(self.bandwidth)} values for {len(names)} columns; "
                "give one per column, or one for all"
            )

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]
