"""When to send an exchange again, and when to give it up.

A repeat does not cancel the attempts before it, so a slow link still gets its answer, and a lossy
one gets several chances. The wait between them follows the round trips seen, so that a slow link is
not flooded with repeats.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from dkde_node._protocol.calls import Call
from dkde_node._protocol.messages import Exchange, Versions

_MOST_ATTEMPTS = 12  # with a fifth of all messages lost, one exchange in 200,000 then fails


@dataclass(slots=True)
class _Open:
    address: str
    speaks: Versions
    request: Exchange
    wait_s: float
    repeat_at: float
    give_up_at: float
    in_doubt: int = 0  # attempts that may have been applied


class Attempts:
    """The exchanges that this node has started and not yet ended."""

    def __init__(self) -> None:
        self._open: dict[int, _Open] = {}
        self._round_trip_s = 0.0  # of an exchange, smoothed

    def __contains__(self, exchange: int) -> bool:
        return exchange in self._open

    def __len__(self) -> int:
        return len(self._open)

    @property
    def deadline(self) -> float:
        return min((min(o.repeat_at, o.give_up_at) for o in self._open.values()), default=math.inf)

    def start(
        self,
        now: float,
        address: str,
        speaks: Versions,
        request: Exchange,
        patience_s: float,
        greeting_s: float,
    ) -> Call:
        wait_s = max(patience_s / _MOST_ATTEMPTS, 2 * greeting_s, 2 * self._round_trip_s)
        entry = _Open(address, speaks, request, wait_s, now, now + patience_s)
        self._open[request.id] = entry
        return self._attempt(now, entry)

    def repeats(self, now: float) -> list[Call]:
        due = [o for o in self._open.values() if o.repeat_at <= now < o.give_up_at]
        return [self._attempt(now, entry) for entry in due]

    def overdue(self, now: float) -> Iterator[int]:
        """End, and yield, the exchanges whose time is up."""
        for exchange in [key for key, o in self._open.items() if o.give_up_at <= now]:
            del self._open[exchange]
            yield exchange

    def answered(self, exchange: int, round_trip_s: float) -> None:
        del self._open[exchange]
        self._round_trip_s += (round_trip_s - self._round_trip_s) / 4

    def not_applied(self, exchange: int) -> bool:
        """Rule one attempt out. True, and the exchange ends, if that leaves none in doubt."""
        entry = self._open[exchange]
        entry.in_doubt -= 1
        if entry.in_doubt == 0:
            del self._open[exchange]
        return entry.in_doubt == 0

    def clear(self) -> None:
        self._open.clear()

    def _attempt(self, now: float, entry: _Open) -> Call:
        entry.in_doubt += 1
        entry.repeat_at = now + entry.wait_s
        if entry.repeat_at > entry.give_up_at - entry.wait_s / 2:
            entry.repeat_at = math.inf  # no time would be left for its answer
        request, timeout_s = entry.request, entry.give_up_at - now
        return Call(entry.address, request, now, timeout_s, request.to.id, entry.speaks)
