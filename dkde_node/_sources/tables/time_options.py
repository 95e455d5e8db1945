"""What `--time-format` and `--timezone` may say."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from dkde_node._errors import InputError
from dkde_node._sources.tables.notes import shown

UNITS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
SPREADSHEET = "excel"  # days since the end of 1899, on a clock with no zone

_DIRECTIVE = re.compile("%.")
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%e": "%d"}  # as `date` has them
_LONGEST_FORMAT = 100


def time_pattern(text: str) -> str:
    """A unit of Unix time, or a pattern of `strptime` that leaves nothing to guess."""
    if text in (*UNITS_PER_SECOND, SPREADSHEET, "%s"):
        return text.removeprefix("%")
    pattern = _DIRECTIVE.sub(lambda found: _SHORTHANDS.get(found[0], found[0]), text)
    used = set(_DIRECTIVE.findall(pattern))
    if not used or len(text) > _LONGEST_FORMAT or not _is_pattern(pattern):
        fault = "is neither s, ms, us, ns or excel, nor a pattern such as '%d.%m.%Y %H:%M:%S'"
    elif "%Z" in used:
        fault = "has %Z, but zones share names; write the name itself, and give --timezone"
    elif not used & {"%Y", "%y", "%G", "%c"}:
        fault = "has no year; --time takes several columns, if the year stands in another"
    elif "%I" in used and "%p" not in used:
        fault = "has %I without %p, so an hour may be either of two; use %H, or add %p"
    else:
        return pattern
    raise InputError(f"--time-format {shown(text)} {fault}")


def zone_named(name: str) -> tzinfo | None:
    """None is this machine's own, as it is for `datetime`."""
    if name.lower() in ("local", "utc", "z"):
        return None if name.lower() == "local" else UTC
    with suppress(ValueError, LookupError, OSError):
        return datetime.strptime(name, "%z").tzinfo if name[:1] in "+-" else ZoneInfo(name)
    raise InputError(
        f"--timezone {shown(name)} is unknown; give UTC, local, an offset such as +01:00, or a "
        "name such as Europe/Berlin (names need the system's tzdata, or `pip install tzdata`)"
    )


def _is_pattern(pattern: str) -> bool:
    try:
        datetime.strptime(datetime(2000, 1, 2, tzinfo=UTC).strftime(pattern), pattern)
    except (ValueError, re.error):
        return False
    return True
