"""The tags and times of rows, from the forms that Python has for them to those of a request."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dkde_node._client import frames
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.missing import as_objects
from dkde_node._errors import InputError
from dkde_node._sources.tables.notes import shown
from dkde_node._sources.times import unix_time

Tags = str | Sequence[str] | Mapping[str, object] | frames.Frame
Times = ArrayLike | datetime | Sequence[datetime | float | str | None]

_EPOCH, _SECOND = np.datetime64(0, "s"), np.timedelta64(1, "s")


def columns_named(tags: Any, times: Any, columns: Mapping[str, Any]) -> list[str]:
    """Text in `times` names a column, unless it is a time."""
    is_name = isinstance(times, str) and (times in columns or math.isnan(unix_time(times)))
    return _tag_columns(tags) + ([times] if is_name else [])


def tags_of(tags: Any, columns: Mapping[str, Any]) -> dict[str, list[object] | object]:
    given = {name: columns[name] for name in _tag_columns(tags)}
    if not given and tags is not None and len(tags):
        given = frames.named_columns(tags) or {}
        if not given:
            raise InputError("`tags` needs their names, as in {'route': routes, 'version': 'v2'}")
    return {
        name: frames.labels_of(list(own)) if _is_several(own) else frames.labels_of(own)[0]
        for name, own in given.items()
    }


def times_of(times: Any, columns: Mapping[str, Any]) -> Floats | float | None:
    """Unix seconds, with NaN for a time that is missing or unreadable, whose row is rejected."""
    if isinstance(times, str):
        times = columns.get(times, times)
    if times is None:
        return None
    if not _is_several(times):
        if not math.isfinite(time := _one_time(times)):
            raise InputError(f"`times` is {shown(times)}, which is no time")
        return time
    if getattr(getattr(times, "dtype", None), "kind", "") == "M":  # pandas converts its zone here
        return _from_datetime64(np.asanyarray(times, dtype="datetime64[us]").ravel())
    cells = np.asanyarray(times, dtype=None if hasattr(times, "dtype") else object)
    if cells.dtype.kind in "iuf":
        return frames.numbers("`times`", cells).ravel()
    if cells.dtype.kind == "M":
        return _from_datetime64(cells.ravel())
    return np.array([_one_time(cell) for cell in as_objects(cells).flat], dtype=float)


def _tag_columns(tags: Any) -> list[str]:
    if isinstance(tags, str):
        return [tags]
    is_names = isinstance(tags, list | tuple) and all(isinstance(name, str) for name in tags)
    return list(tags) if is_names else []


def _is_several(given: object) -> bool:
    return (
        isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    )


def _from_datetime64(times: Any) -> Floats:
    known = np.ma.filled(times.astype("datetime64[us]"), np.datetime64("NaT", "us"))
    seconds: Floats = (known - _EPOCH) / _SECOND
    return seconds


def _one_time(cell: Any) -> float:
    if isinstance(cell, np.datetime64):
        return float(_from_datetime64(cell))
    if isinstance(cell, date) and cell == cell:  # NaT is a datetime too
        if not isinstance(cell, datetime) or cell.utcoffset() is None:
            raise InputError(
                f"`times` holds {cell}, which has no zone; give it one, as "
                "datetime.now(UTC) or .astimezone() do"
            )
        return cell.timestamp()
    if isinstance(cell, str):
        return unix_time(cell)
    try:
        return math.nan if isinstance(cell, np.timedelta64) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan
