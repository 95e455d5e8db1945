"""The labels that say which rows a line of `/metrics` is about.

A series of a tagged stream has its tags as labels, and spells them out in `label` too. So
`label=""` is all rows, `label="a"` is all rows of that label, and `max by (label)` mixes nothing.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from itertools import chain, count

from dkde_node import _limits as limits
from dkde_node._model.series import SeriesKey, label_of, tags_of

_OF_PROMETHEUS = "job", "instance", "le", "quantile", "alertname", "alertstate"
RESERVED = frozenset({*_OF_PROMETHEUS, "stream", "column", "label", "scope", "threshold", "window"})

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_]")
_BAD_START = re.compile(r"\d|__")


def label_names(tags: Iterable[str], reserved: Collection[str] = RESERVED) -> dict[str, str]:
    """A different one for each tag, whatever their order. A tag whose name will do keeps it."""
    wanted = {tag: _NOT_IN_A_NAME.sub("_", tag) for tag in tags}
    for tag, name in wanted.items():
        if name in reserved or _BAD_START.match(name):
            wanted[tag] = f"tag_{name}"
    names: dict[str, str] = {}
    for tag in sorted(wanted, key=lambda tag: (wanted[tag] != tag, tag)):
        numbered = (f"{wanted[tag]}{number}" for number in count(2))
        names[tag] = next(n for n in chain([wanted[tag]], numbered) if n not in names.values())
    return names


def of_label(label: str | None) -> str:
    return f'label="{escaped(label)}"'


def of_series(keys: Collection[SeriesKey], defined: Iterable[str]) -> Mapping[SeriesKey, str]:
    names = tuple(sorted(label_names({*defined}.union(*map(tags_of, keys))).items()))
    return {key: _of_series(key, names) for key in keys}


@lru_cache(limits.MAX_MIXTURES)
def _of_series(key: SeriesKey, names: tuple[tuple[str, str], ...]) -> str:
    tags = tags_of(key)
    spelled = ",".join(f"{tag}={value}" for tag, value in tags.items())
    own = (f'{name}="{escaped(tags[tag])}"' for tag, name in names if tag in tags)
    return ",".join([of_label(f"{label_of(key) or ''}{{{spelled}}}"), *own])


def escaped(text: str | None) -> str:
    return (text or "").replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


def as_typed(number: float) -> str:
    """500 and 0.25, as one writes them in an option and then in a query."""
    return repr(float(number) + 0.0).removesuffix(".0")
