"""Which way a node wants its rounds to mix. The wishes travel with the clock, and the highest wins.

Gossip needs no tree, and so no round of it hangs on one node, but it sends everything some forty
times. Under `auto` it is for a state that is light and changing. Data that has come to rest is
gathered whatever the setting, since only a gathered round can tell that nothing has changed.
"""

from msgspec.structs import replace

from dkde_node import _limits as limits
from dkde_node._protocol.messages import Clock, Way
from dkde_node._protocol.settings import ProtocolSettings

HEAVY_BYTES = 8_000  # of the kernels in one message

_FALLBACK_ROUNDS = 12
_FAILURES_BORNE = {Way.QUIET: 1, Way.GOSSIP: 1, Way.GATHER: 2, Way.ONLY_GOSSIP: 1}  # in a row


class Ways:
    def __init__(self, settings: ProtocolSettings) -> None:
        self._mixing = settings.mixing
        self._least = Way.QUIET if settings.silence else Way.GOSSIP
        self._failures = 0
        self._last_way = Way.QUIET
        self._failed_way: Way | None = None
        self._fallback_left = 0

    def wish(self, changed: bool, heavy: bool, dials_out: bool, nodes: int) -> Way:
        """As a round starts."""
        if nodes > 0.9 * limits.MAX_GATHERED_NODES:
            return Way.ONLY_GOSSIP
        if self._mixing == "gather":
            return Way.GATHER
        failed = self._failed_way if self._fallback_left else None
        self._fallback_left = max(self._fallback_left - 1, 0)
        if self._mixing == "gossip":
            is_quiet = not changed and failed is not Way.QUIET
            return self._believed(self._least if is_quiet else Way.GOSSIP)
        if failed is Way.GATHER and not heavy:
            return Way.ONLY_GOSSIP
        if heavy or dials_out or (failed is not None and failed.gossips):
            return Way.GATHER
        return Way.GOSSIP if changed or failed is Way.QUIET else self._least

    def believed(self, heard: Clock) -> Clock:
        if self._mixing != "gossip":
            return heard
        return replace(
            heard, way=self._believed(heard.way), next_way=self._believed(heard.next_way)
        )

    def on_close(self, way: Way) -> None:
        """A round counts as failed until a converged estimate comes, which may be later."""
        if way.gossips != self._last_way.gossips:
            self._failures = min(self._failures, 0)
        self._last_way = way
        self._failures += 1
        if self._failures > _FAILURES_BORNE[way]:
            self._failed_way, self._fallback_left, self._failures = way, _FALLBACK_ROUNDS, 0

    def on_success(self, in_running_round: bool) -> None:
        self._failures = -1 if in_running_round else 0

    def _believed(self, way: Way) -> Way:
        """A node that is set to gossip has the others gossip too."""
        return way if way is Way.QUIET else Way.ONLY_GOSSIP
