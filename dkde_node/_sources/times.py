"""A row's own time, as a request spells it."""

import math
from datetime import datetime
from typing import Annotated

import msgspec

_Zoned = Annotated[datetime, msgspec.Meta(tz=True)]


def unix_time(given: float | str | None) -> float:
    """From Unix seconds or RFC 3339. NaN for anything else, such as a time without its zone."""
    if not isinstance(given, str):
        return math.nan if given is None else given
    try:
        return msgspec.convert(given, _Zoned).timestamp() if ":" in given else float(given)
    except (ValueError, OverflowError, msgspec.ValidationError):
        return math.nan
