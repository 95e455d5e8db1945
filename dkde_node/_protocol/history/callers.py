"""When each gateway last called any hub. Every node keeps the list, beside the history.

The list changes with each call, so two nodes compare it by buckets, and swap only those.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property

import msgspec

from dkde_node import _limits as limits
from dkde_node._model.marks import mark_of

_BUCKETS = 256
_MOST_TOLD = 1000
_MISSED_CALLS = 2  # intervals, after which a gateway is overdue
_LONGEST_CALL_S = 10.0  # that a sound link needs


@dataclass(frozen=True, eq=False)
class Caller:
    id: int
    name: str
    called_at: float  # all its rows from before this time are delivered
    interval_s: float
    ahead_s: float  # its own clock, of the cluster's
    streams: tuple[str, ...] | None  # that it holds; None if they are too many to list
    is_retired: bool  # nobody expects it to call again
    serial: int  # orders the records of one gateway, which a hub's wrong clock could not

    @cached_property
    def mark(self) -> int:
        return mark_of(msgspec.msgpack.encode(astuple(self)))

    def is_overdue(self, time: float) -> bool:
        return is_overdue(self.called_at, self.interval_s, time)


def is_overdue(called_at: float, interval_s: float, time: float) -> bool:
    return time > called_at + _MISSED_CALLS * interval_s + _LONGEST_CALL_S


@dataclass(frozen=True, eq=False)
class Callers:
    by_id: Mapping[int, Caller] = field(default_factory=dict)

    @cached_property
    def expected(self) -> Sequence[Caller]:
        """Those that are not retired, the longest silent first."""
        present = (caller for caller in self.by_id.values() if not caller.is_retired)
        return sorted(present, key=_silence)

    @cached_property
    def by_mark(self) -> Mapping[int, Sequence[Caller]]:
        """The buckets."""
        buckets: defaultdict[int, list[Caller]] = defaultdict(list)
        for caller in self.by_id.values():
            buckets[caller.id % _BUCKETS].append(caller)
        return {sum(c.mark for c in own) % (1 << 63): own for _, own in sorted(buckets.items())}

    def feeding(self, stream: str) -> Sequence[Caller]:
        """Those of the expected that may have rows of it."""
        return self._by_stream.get(stream) or self._by_stream.get(None, ())

    @cached_property
    def _by_stream(self) -> Mapping[str | None, Sequence[Caller]]:
        named = {name for caller in self.expected for name in caller.streams or ()}
        found: dict[str | None, list[Caller]] = {name: [] for name in (*named, None)}
        for caller in self.expected:
            for name in found if caller.streams is None else caller.streams:
                found[name].append(caller)
        return found

    def beyond(self, known: Collection[int]) -> tuple[Caller, ...]:
        """What to tell a peer that has the buckets of these marks."""
        told = (c for mark, own in self.by_mark.items() if mark not in known for c in own)
        return tuple(told)[:_MOST_TOLD]

    def plus(self, heard: Iterable[Caller], time: float) -> Callers:
        """Alike on every node, in whatever order they came. This very value if none is new."""
        news = {
            caller.id: caller
            for caller in sorted(heard, key=_lateness)
            if _lateness(caller) > _lateness(self.by_id.get(caller.id))
            and caller.called_at > time - limits.MAX_GATEWAY_SILENCE_S
        }
        if not news:
            return self
        by_id = {**self.by_id, **news}
        for caller in sorted(by_id.values(), key=_silence)[: -limits.MAX_GATEWAYS]:
            del by_id[caller.id]
        return Callers(by_id)

    def aged(self, delete_at: float) -> Callers:
        long_ago = delete_at - limits.MAX_GATEWAY_SILENCE_S
        if self._earliest_at > long_ago:
            return self
        return Callers({c.id: c for c in self.by_id.values() if c.called_at > long_ago})

    @cached_property
    def _earliest_at(self) -> float:
        return min((caller.called_at for caller in self.by_id.values()), default=float("inf"))


def _silence(caller: Caller) -> tuple[float, int]:
    return caller.called_at, caller.id


def _lateness(caller: Caller | None) -> tuple[float, ...]:
    return () if caller is None else (caller.serial, caller.called_at, caller.mark)
