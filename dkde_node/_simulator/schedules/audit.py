"""The invariants that must hold after every message, whatever goes wrong.

The audit keeps every ledger that a round ever had, those of dead processes too. So the books must
balance exactly, unless a node gave an exchange up or dropped its mass to follow another run.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from dkde_node._protocol.gossip.census import TOKENS
from dkde_node._protocol.gossip.ledger import Ledger
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.messages import Exchange, Exchanged, Fetched, HandOver
from dkde_node._protocol.streams import SharedStreams
from dkde_node._simulator.host import Host
from dkde_node._simulator.network import Delivery, Network
from dkde_node._simulator.schedules.breach import require
from dkde_node._simulator.schedules.counts import CountAudit

_ROUNDING = 1e-9


@dataclass(slots=True)
class _Account:
    host: Host
    ledger: Ledger
    brought: float
    abandoned_before: int

    @property
    def lossless(self) -> bool:
        abandoned = self.host.node.exchanges["abandoned"] - self.abandoned_before
        return not (self.ledger.sat_out or abandoned)


class Audit:
    """Watches a network, and raises at the first breach."""

    def __init__(self, network: Network) -> None:
        self.balanced = 0  # checks in which no weight could be missing, and none was
        self._rounds: defaultdict[int, dict[Ledger, _Account]] = defaultdict(dict)
        self._replies: dict[int, float] = {}  # the weight sent back for each applied exchange
        self._owners: dict[int, int] = {}  # the id of the node that brought each token
        self.counts = CountAudit(network)
        network.observers.append(self._check)

    def _check(self, delivery: Delivery) -> None:
        host, message = delivery.receiver, delivery.message
        self._open_account(host)
        if isinstance(message, Exchange):
            self._check_counted_once(delivery.sender, message.mass)
        self._check_counted_once(host, host.node.rounds.ledger.mass)
        self._check_caps(delivery)
        if isinstance(message, Exchange):
            reply = host.node.rounds.ledger.repeat_answer(message.id)
            if reply is not None:
                self._replies.setdefault(message.id, _weight(reply.streams))
        if isinstance(message, Exchange | Exchanged):
            self._check_weight(host.node.rounds.round.number)

    def _open_account(self, host: Host) -> None:
        """Mass leaves a node only after it has received a message, so this comes in time."""
        current, ledger = host.node.rounds.round, host.node.rounds.ledger
        accounts = self._rounds[current.number]
        if ledger not in accounts:
            brought = 0.0 if current.late or host.brought is None else _weight(host.brought)
            accounts[ledger] = _Account(host, ledger, brought, host.node.exchanges["abandoned"])

    def _check_weight(self, number: int) -> None:
        accounts = self._rounds[number]
        brought = sum(account.brought for account in accounts.values())
        found = sum(map(self._holdings, accounts))
        books = f"round {number} holds {found:.9g} of the {brought:.9g} rows brought to it"
        require(found <= brought + _ROUNDING * brought, f"weight was created: {books}")
        if all(account.lossless for account in accounts.values()):
            require(found >= brought - _ROUNDING * brought, f"weight was lost: {books}")
            self.balanced += 1

    def _holdings(self, ledger: Ledger) -> float:
        """What a node has, and is owed: each half that it lent, or the reply that it bought."""
        owed = (self._replies.get(key, _weight(half.streams)) for key, half in ledger.lent.items())
        return _weight(ledger.mass.streams) + sum(owed)

    def _check_counted_once(self, host: Host, mass: Mass) -> None:
        tokens = mass.census.tokens
        if len(tokens) < TOKENS:
            # A token that nobody has held before is the holder's own.
            owners = {self._owners.setdefault(token, host.node.identity.id) for token, _ in tokens}
            require(len(owners) == len(tokens), f"{host.address} counts a node twice")

    def _check_caps(self, delivery: Delivery) -> None:
        sender, host, message = delivery.sender, delivery.receiver, delivery.message
        node = host.node
        peers = node.membership.view.peers
        require(node.identity.id not in peers, f"{host.address} is in its own view")
        if not node.settings.neighbours_only:
            require(len(peers) <= node.settings.view_size, f"{host.address}'s view is too large")
        match message:
            case Exchange(mass=mass) | Exchanged(mass=mass):
                sent = mass.streams
            case HandOver(parcel=parcel):
                sent = parcel.streams
            case Fetched():
                sent = message.streams
            case _:
                return
        most_sent = sender.node.settings.sent_kernels
        require(_kernels(sent) <= most_sent, f"{sender.address} sent over L kernels")
        estimate = node.rounds.estimate
        for kept in (
            node.rounds.ledger.mass.streams,
            estimate.streams if estimate else SharedStreams(),
        ):
            fits = node.settings.capacity.holds(kept.all)
            require(fits, f"{host.address} keeps more labels than a cluster may")
            most_kept = node.settings.stored_kernels
            require(_kernels(kept) <= most_kept, f"{host.address} keeps over M kernels")


def ghosts(network: Network) -> list[str]:
    """The entries of any view that name no running process, or name it at another address."""
    running = {(host.node.identity, host.node.address) for host in network.hosts}
    return [
        f"{peer.address} in the view of {host.address}"
        for host in network.hosts
        for peer in host.node.membership.view.peers.values()
        if (peer.identity, peer.address) not in running
    ]


@lru_cache(256)  # each check weighs every node, and one or two have changed
def _weight(streams: SharedStreams) -> float:
    return sum(stream.count for stream in streams.all)


def _kernels(streams: SharedStreams) -> int:
    sizes = (len(part.kernels) for stream in streams.all for part in stream.summaries.values())
    return max(sizes, default=0)
