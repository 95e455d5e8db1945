"""Whether peers can call this node. One that they cannot, as behind NAT, only dials out.

It is not enough that some peer calls: the nodes behind one gateway reach each other. So a node asks
a peer that has not called it to call back, and above all a seed. If that peer answers time after
time, and still no call comes, the node is out of its reach. A lossy link loses answers too, and so
proves nothing.
"""

import math
from dataclasses import dataclass

from dkde_node._protocol.calls import Call
from dkde_node._protocol.messages import GATHERING_VERSION, Greeting, Header

_ANSWERS_FOR_PROOF = 5
_MOST_CALLERS = 256
_TRUSTED_ROUNDS = 8  # after a peer's call; and between the checks of peers that are no seeds
_LONGEST_REST_ROUNDS = 16  # between the checks of a node that was found out of reach


@dataclass(slots=True)
class _Check:
    peer: int
    address: str
    asked: int = 0
    answered: int = 0
    verdict_at: float = math.inf


class Reach:
    def __init__(self, declared: bool) -> None:
        self.unreached_by: str | None = None  # the peer whose calls do not arrive
        self._declared = declared
        self._called_at: dict[int, float] = {}  # the latest last
        self._check: _Check | None = None
        self._rest_until = -math.inf
        self._found_at = 0.0

    @property
    def dials_out(self) -> bool:
        return self._declared or self.unreached_by is not None

    @property
    def is_checking(self) -> bool:
        """Whether a call back is overdue, so that the node should ask again in every cycle."""
        return self._check is not None and self._check.asked > 1 and not self.dials_out

    def on_request(self, now: float, sender: int) -> None:
        self._called_at.pop(sender, None)
        self._called_at[sender] = now
        if len(self._called_at) > _MOST_CALLERS:
            del self._called_at[next(iter(self._called_at))]
        if self._check is not None and self._check.peer == sender:
            self._check = self.unreached_by = None

    def to_ask(self, now: float, period_s: float) -> str | None:
        """The address to greet now with a request to call back."""
        check = self._check
        if check is None:
            return None
        if self.unreached_by is not None:
            if now < self._rest_until:
                return None
            rest_s = max((now - self._found_at) / 4, period_s / 2)
            self._rest_until = now + min(rest_s, _LONGEST_REST_ROUNDS * period_s)
        elif check.asked >= _ANSWERS_FOR_PROOF:
            if now >= check.verdict_at:
                self.unreached_by, self._found_at, self._rest_until = check.address, now, now
            return None
        check.asked += 1
        return check.address

    def on_greeted(
        self, now: float, call: Call, peer: Header, is_seed: bool, period_s: float
    ) -> None:
        check, node = self._check, peer.sender.id
        if check is None:
            trusted_s = _TRUSTED_ROUNDS * period_s
            is_silent = now > self._called_at.get(node, -math.inf) + trusted_s
            is_due = self.unreached_by or (is_silent and (is_seed or now >= self._rest_until))
            if is_due and not self._declared and GATHERING_VERSION in peer.speaks:
                self._check = _Check(node, call.address)
                self._rest_until = now if self.unreached_by else now + trusted_s
        elif isinstance(call.request, Greeting) and call.request.call_back:
            if (check.peer, check.address) != (node, call.address):
                self.on_silence(call.address)
                return
            check.answered += 1
            if check.answered == _ANSWERS_FOR_PROOF:
                check.verdict_at = now + call.timeout_s

    def on_silence(self, address: str) -> None:
        """The check is void. A node that was found out of reach stays so, until another is made."""
        if self._check is not None and self._check.address == address:
            self._check = None
