"""The farewells of a node that leaves, and the peers that have answered them."""

from collections.abc import Callable, Iterable

from dkde_node._protocol.calls import Call, Failure
from dkde_node._protocol.history.historian import Historian
from dkde_node._protocol.membership.view import Contact
from dkde_node._protocol.messages import Farewell, Greeted, Header

_LONGEST_FAREWELL_S = 4.0


class Departure:
    def __init__(self, historian: Historian, header: Callable[[float], Header]) -> None:
        self.heirs: list[tuple[str, Header]] = []  # that may take the node's running mass
        self._historian, self._header = historian, header
        self._farewells_out = 0

    @property
    def is_over(self) -> bool:
        return not (self._farewells_out or self._historian.is_bequeathing)

    def farewells(self, now: float, peers: Iterable[Contact], timeout_s: float) -> list[Call]:
        farewell = Farewell(self._header(now))
        calls = [Call(peer.route, farewell, now, timeout_s, peer.identity.id) for peer in peers]
        self._farewells_out = len(calls)
        return calls

    def on_answer(self, call: Call, reply: Greeted) -> None:
        self._historian.on_farewell_answered(call.address, reply)
        self._farewells_out -= 1
        self.heirs.append((call.address, reply.header))

    def on_failure(self, now: float, call: Call, failure: Failure) -> list[Call]:
        """A peer that is only slow may be the one chance for this node's last rows."""
        may_be_slow = not failure.undelivered and call.timeout_s < _LONGEST_FAREWELL_S
        if may_be_slow and self._historian.has_stranded_rows:
            farewell = Farewell(self._header(now))
            return [Call(call.address, farewell, now, 2 * call.timeout_s, call.peer)]
        self._farewells_out -= 1
        return []
