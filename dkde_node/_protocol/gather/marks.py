"""Numbers that tell whether a stream has changed, so that its kernels need not move if it has not.

A node draws a random *mark* for a stream whenever its rows or its definition change. Marks add up
along the tree, so the cluster's mark changes when any holder's does, or when one comes or goes.
"""

from functools import lru_cache
from random import Random

import msgspec

from dkde_node import _limits as limits
from dkde_node._model.marks import mark_of
from dkde_node._protocol.streams import SharedStream, SharedStreams, StreamKey

_MARK_BITS = 63


class Mark(msgspec.Struct, frozen=True):
    stream: int  # see `id_of`
    value: int
    moved: bool  # the kernels of all who made this mark travel with it

    def plus(self, other: "Mark") -> "Mark":
        value = (self.value + other.value) % (1 << _MARK_BITS)
        return Mark(self.stream, value, self.moved and other.moved)


@lru_cache(4 * limits.MAX_STREAMS)
def id_of(key: StreamKey) -> int:
    """It stands for a stream's name and columns where the stream itself does not travel."""
    name, columns = key
    numbers = [(c.lower, c.upper, c.period) for c in columns]
    spelled = [
        [c.name, c.scale, *(None if n is None else n + 0.0 for n in own)]
        for c, own in zip(columns, numbers, strict=True)
    ]
    return mark_of(msgspec.msgpack.encode([name, spelled]))


class OwnMarks:
    def __init__(self, rng: Random) -> None:
        self.values: dict[StreamKey, int] = {}
        self.changed: set[StreamKey] = set()  # since the round before: new, other or gone
        self._seen = SharedStreams()
        self._rng = rng

    def update(self, own: SharedStreams) -> None:
        was, now = self._seen.by_key, own.by_key
        fresh = [key for key, stream in now.items() if not _is_same(was.get(key), stream)]
        self.changed = {*fresh, *(was.keys() - now.keys())}
        self.values = {key: value for key, value in self.values.items() if key in now}
        self.values.update((key, self._rng.getrandbits(_MARK_BITS)) for key in fresh)
        self._seen = own


def _is_same(was: SharedStream | None, now: SharedStream) -> bool:
    """Values never change, so rows that are still the very same object are the same rows."""
    if was is None or was is now:
        return was is now
    same_rows = was.summaries is now.summaries or not (was.summaries or now.summaries)
    return same_rows and (was.revision, was.definition) == (now.revision, now.definition)
