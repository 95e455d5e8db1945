"""Names and labels: text that every format can carry."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError

Name = Annotated[str, Meta(min_length=1, max_length=limits.MAX_NAME_CHARS)]
Label = str | None  # None marks the rows that came without one

STREAM_NAME_PATTERN = rf"[A-Za-z0-9._-]{{1,{limits.MAX_NAME_CHARS}}}"

_UNSEEN = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_OTHER_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f]")


def as_it_looks(text: str) -> str:
    """One spelling for the labels, or values of a tag, that nobody could tell apart in print."""
    if text.isascii():
        return text.strip() or text
    seen = _OTHER_SPACES.sub(" ", _UNSEEN.sub("", text))
    return unicodedata.normalize("NFC", seen).strip() or text


def check_stream_name(name: str) -> str:
    if not re.fullmatch(STREAM_NAME_PATTERN, name) or name in (".", ".."):
        raise InputError(
            f"{name[:80]!r} is not a stream name: use 1 to {limits.MAX_NAME_CHARS} letters, "
            "digits, '.', '_' or '-'"
        )
    return name


def check_name(what: str, name: object) -> str:
    """The name of a column or a cluster, or a label."""
    if not isinstance(name, str):
        raise InputError(f"{what} must be text, not {repr(name)[:80]}")
    if not 1 <= len(name) <= limits.MAX_NAME_CHARS:
        raise InputError(
            f"{what} must have 1 to {limits.MAX_NAME_CHARS} characters, but {name[:40]!r} "
            f"has {len(name):,}; rename it"
        )
    return check_unicode(what, str(name))


def check_tag_names(what: str, names: Iterable[object]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise InputError(f"{what} must be a list of names, not the text {names[:80]!r}")
    checked = tuple(check_name("a tag's name", name) for name in names)
    if len(checked) > limits.MAX_TAGS:
        raise LimitError(f"{what} has {len(checked)} names; a stream has at most {limits.MAX_TAGS}")
    for name in checked:
        if checked.count(name) > 1:
            raise InputError(f"{what} names {name!r} twice; give it once")
        if "," in name or "=" in name:
            raise InputError(
                f"the tag's name {name!r} holds ',' or '=', which part tags; rename it"
            )
    return checked


def check_unicode(what: str, text: str) -> str:
    """Python's strings can hold half a surrogate pair, which no format can."""
    try:
        text.encode()
    except UnicodeError:
        raise InputError(
            f"{what} {text[:40]!r} is not valid Unicode; check the encoding that it was read in"
        ) from None
    return text
