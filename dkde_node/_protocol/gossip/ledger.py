"""An exchange moves mass; it never overwrites. So exchanges may overlap in any order.

1. The caller halves its mass, and sends one half.
2. The callee halves its mass, replies with one half, and adds what it got.
3. The caller adds the reply.

The caller repeats an unanswered request, and the callee answers a repeat from its cache. The caller
takes its half back only if no attempt can have been applied. Mass may be lost, which the next round
restores, but it is never created.
"""

from collections import OrderedDict
from dataclasses import dataclass

from dkde_node import _limits as limits
from dkde_node._protocol.fitting import kernel_bytes
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams


@dataclass(slots=True)
class _CachedReply:
    mass: Mass
    size_bytes: int
    expires_at: float


class Ledger:
    """A node's mass in one round, with the halves that are out and the exchanges it has applied."""

    def __init__(self, settings: ProtocolSettings, mass: Mass) -> None:
        self._settings = settings
        self.mass = self._storable(mass)
        self.lent: dict[int, Mass] = {}
        self.sat_out = False
        self._applied: set[int] = set()
        self._replies: OrderedDict[int, _CachedReply] = OrderedDict()
        self._cached_bytes = 0

    def lend_half(self, exchange: int) -> Mass:
        """Step 1."""
        self.lent[exchange] = self._split()
        return self.lent[exchange]

    def answer(self, exchange: int, received: Mass, final: bool, keep_until: float) -> Mass:
        """Step 2."""
        reply = Mass.nothing() if final else self._split()
        self._add(received)
        self._applied.add(exchange)
        self._cache(exchange, reply, keep_until)
        return reply

    def settle(self, exchange: int, reply: Mass) -> None:
        """Step 3."""
        del self.lent[exchange]
        self._add(reply)

    def take_back(self, exchange: int) -> None:
        self._add(self.lent.pop(exchange))

    def write_off(self, exchange: int) -> None:
        del self.lent[exchange]

    def lend_all(self, exchange: int) -> Mass:
        """What a leaving node does in place of step 1."""
        self.lent[exchange], self.mass = self._sendable(self.mass), Mass.nothing()
        return self.lent[exchange]

    def announce(self, stream: SharedStream) -> None:
        """Spread a definition within the running round. It carries no weight."""
        empty = SharedStreams([stream.holding({})])
        self._add(Mass(Mass.nothing().census, empty))

    def sit_out(self) -> None:
        """Drop the mass, but remember what was applied: the round's number has not changed."""
        self.mass, self.sat_out = Mass.of_relay(), True
        self.lent.clear()

    @property
    def full(self) -> bool:
        return len(self._applied) >= limits.MAX_EXCHANGES_PER_ROUND

    def repeat_answer(self, exchange: int) -> Mass | None:
        """None for a new exchange. Once its reply has left the cache, a repeat gets nothing."""
        if exchange not in self._applied:
            return None
        cached = self._replies.get(exchange)
        return Mass.nothing() if cached is None else cached.mass

    def expire_replies(self, now: float) -> None:
        while self._replies and next(iter(self._replies.values())).expires_at < now:
            self._evict_oldest()

    def _split(self) -> Mass:
        self.mass = self.mass.halved()
        return self._sendable(self.mass)

    def _add(self, mass: Mass) -> None:
        self.mass = self._storable(self.mass.joined(mass))

    def _sendable(self, mass: Mass) -> Mass:
        return Mass(mass.census, self._settings.sendable(mass.streams))

    def _storable(self, mass: Mass) -> Mass:
        return Mass(mass.census, self._settings.storable(mass.streams))

    def _cache(self, exchange: int, reply: Mass, keep_until: float) -> None:
        size_bytes = 1024 + sum(
            len(summary.kernels) * kernel_bytes(summary.kernels.columns)
            for stream in reply.streams.all
            for summary in stream.summaries.values()
        )
        self._replies[exchange] = _CachedReply(reply, size_bytes, keep_until)
        self._cached_bytes += size_bytes
        while self._cached_bytes > limits.MAX_CACHED_REPLY_BYTES:
            self._evict_oldest()

    def _evict_oldest(self) -> None:
        self._cached_bytes -= self._replies.popitem(last=False)[1].size_bytes
