"""The key of a series: its label, and its tags if it has any.

Without tags the key is the label itself. With tags it is the label and each name and value, joined
by a character that no valid text holds. So keys are cheap to hash, say what they stand for whatever
a stream's definition is, and cannot be written as text by mistake.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from dkde_node import _limits as limits
from dkde_node._model.names import Label, as_it_looks

SeriesKey = Label
OTHER = "other"  # the value of every tag of the rows that found no series of their own

_JOINT = "\udcfe"  # as a byte it is 0xFE, which UTF-8 never holds


def key_of(label: Label, tags: Iterable[tuple[str, str | None]]) -> SeriesKey:
    """A row lacks a tag whose value is empty."""
    parts = [text for name, value in sorted(tags) if value for text in (name, value)]
    return _JOINT.join([label or "", *parts]) or None


def is_tagged(key: SeriesKey) -> bool:
    return key is not None and _JOINT in key


def label_of(key: SeriesKey) -> Label:
    return key and (key.partition(_JOINT)[0] or None)


@lru_cache(2 * limits.MAX_MIXTURES)
def tags_of(key: SeriesKey) -> Mapping[str, str]:
    parts = (key or "").split(_JOINT)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@lru_cache(2 * limits.MAX_MIXTURES)
def respelled(key: SeriesKey) -> SeriesKey:
    """Release 0.1.0 kept labels that look alike apart, on its disks and in its messages."""
    if key is None or is_tagged(key):
        return key
    label = as_it_looks(key)
    return label if len(label) <= limits.MAX_NAME_CHARS else key


def overflow_of(key: SeriesKey, names: Iterable[str]) -> SeriesKey:
    """Where a series' rows go if it has no room."""
    return key_of(label_of(key), ((name, OTHER) for name in names))


def is_overflow(key: SeriesKey) -> bool:
    return is_tagged(key) and all(value == OTHER for value in tags_of(key).values())


def to_bytes(key: SeriesKey) -> bytes:
    return (key or "").encode(errors="surrogateescape")


def from_bytes(spelled: bytes) -> SeriesKey:
    """Raises ValueError for anything that `to_bytes` does not give."""
    label, *rest = parts = [part.decode() for part in spelled.split(b"\xfe")]
    if max(map(len, parts)) > limits.MAX_NAME_CHARS:
        raise ValueError(f"a label or a tag has over {limits.MAX_NAME_CHARS} characters")
    names = rest[::2]
    if len(rest) % 2 or not all(rest) or names != sorted({*names}) or len(names) > limits.MAX_TAGS:
        raise ValueError(f"tags are not up to {limits.MAX_TAGS} names in order, each with a value")
    return _JOINT.join(parts) if rest else label or None
