"""The parts of a running node, wired together. Routes, metrics and upkeep all work through this."""

import asyncio
import logging
import secrets
from collections import Counter
from random import Random

from dkde_node import _limits as limits
from dkde_node._daemon import clock
from dkde_node._daemon.addresses import Address
from dkde_node._daemon.background import Background
from dkde_node._daemon.catalog import Catalog
from dkde_node._daemon.gossip.advertising import Advertised
from dkde_node._daemon.gossip.dialler import Dialler
from dkde_node._daemon.gossip.driver import Driver, until
from dkde_node._daemon.gossip.seeds import Seeds
from dkde_node._daemon.local.shelf import KeptShelf
from dkde_node._daemon.odd_watch import OddWatch
from dkde_node._daemon.opening import Opened
from dkde_node._daemon.settings import Settings
from dkde_node._daemon.tls import Certificates
from dkde_node._daemon.workers import Workers
from dkde_node._daemon.writes import Writes
from dkde_node._protocol.node import Node
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import SharedStreams

_log = logging.getLogger(__name__)

# The writer merges what is left when a slice expires. Only if it is this late must the loop do it.
_UPKEEP_LAG_S = 1.0


class Daemon:
    _catalog_type, _writes_type = Catalog, Writes

    def __init__(
        self, settings: Settings, opened: Opened, bound: Address, certificates: Certificates
    ) -> None:
        self.settings = settings
        self.started_at = clock.now()
        self.stopping = asyncio.Event()
        self.is_retiring = False  # it was asked to leave, and not merely stopped
        self.traffic: Counter[str] = Counter()  # bytes of gossip bodies, "sent" and "received"
        self.statsd_lines: Counter[str] = Counter()  # by outcome
        self.statsd_dropped_packets: int | None = 0  # None if the system does not tell
        self.keys, self.tokens = opened.keys, opened.tokens
        self.certificates = certificates
        self.keeper = opened.keeper
        self.background = Background()
        # Apart, so that none waits for another kind, and one large body at a time is unpacked.
        self.queries = Workers("queries", threads=2)
        self.bulk_queries = Workers("large queries", threads=1)
        self.scrapes = Workers("scrapes", threads=1)
        self.comparisons = Workers("comparisons with the cluster", threads=1)
        self.exports = Workers("OTLP requests", threads=1)
        self.outlooks = Workers("calls of gateways", threads=1)
        self.advertised = Advertised(bound, settings.advertise)
        self.seeds = Seeds(settings.seeds, bound.tls)
        # Loaded rows stay on the node until it has heard how the cluster defines their stream.
        self.load_pending = bool(self.seeds) and opened.load_is_provisional

        self.shelf = KeptShelf(
            settings.name,
            self.keeper,
            self.background,
            lambda: self.writes.surroundings(),
            lambda: self.node.historian.clocks.proven,
            lambda: self.driver.on_history_stored(),
        )
        self.catalog = self._catalog_type(
            self.keeper, self.status, lambda heard: self.writes.is_echo(heard)
        )
        self.odd_watch = OddWatch(
            opened.identity.id, self.shelf, self.catalog, self.status, self.comparisons
        )
        self.node: Node = Node(
            settings.protocol,
            opened.identity,
            str(self.advertised.address),
            self._contribution,
            Random(secrets.randbits(128)),
            self.started_at,
            self.shelf,
        )
        self.node.historian.resume(self.keeper.proven)
        self.node.recall(self.keeper.peers)
        for address in self.keeper.peers.values():
            self.advertised.reaching(address)
        dialler = self.new_dialler()
        self.driver: Driver = Driver(self.node, dialler, self.seeds.answered, self.background)
        self.writes: Writes = self._writes_type(
            self.keeper, self.driver, self.seeds, self.status, self.is_introduced
        )

    def new_dialler(self) -> Dialler:
        return Dialler(self.keys, self.certificates, self.seeds.name_of, self.traffic)

    def start(self) -> None:
        self.driver.start()

    def is_introduced(self) -> bool:
        """Whether it has had the chance to learn how the cluster defines its streams."""
        return self.node.introduced

    def status(self) -> NodeStatus:
        return self.node.status(clock.now())

    def warnings(self) -> dict[str, str]:
        """All that is wrong, by topic."""
        found = self._cluster_warnings() | self.catalog.warnings()
        faults = {
            "storage": self.keeper.fault,
            "lost rows": self.keeper.loss,
            "bug": self.background.fault,
            "key file": self.keys and self.keys.fault,
            "token file": self.tokens and self.tokens.fault,
            "certificate": self.certificates.fault,
        }
        urgent = {topic: fault for topic, fault in faults.items() if fault}
        return dict(list((urgent | found).items())[: limits.MAX_WARNINGS])

    async def resolve_seeds(self) -> None:
        await self.seeds.resolve()
        for address in self.seeds.addresses:
            self.advertised.reaching(address)
        self.node.address = str(self.advertised.address)
        self.driver.set_seeds(self.seeds.addresses)

    async def leave(self, patience_s: float, longest_s: float) -> None:
        """The node's last rows go into the history first, so that they outlive it.

        It stays for `longest_s` only while no peer has them.
        """
        node, historian, ends_at = self.node, self.node.historian, clock.now() + longest_s
        self.writes.is_closing = True
        await self.shelf.seal()
        usual_s = patience_s * (2 if self.shelf.history.blocks else 1)
        await self.driver.leave(min(usual_s, max(ends_at - clock.now(), patience_s)))
        await until(lambda: node.has_left or not historian.has_stranded_rows, ends_at - clock.now())
        if historian.has_stranded_rows:
            _log.warning(
                "no peer has confirmed that it holds this node's last rows, so the history may "
                "lack them; keep the data directory, and start the node again to hand them over"
            )
        await self.shelf.settle()

    def _cluster_warnings(self) -> dict[str, str]:
        return self.seeds.by_name(self.node.warnings(clock.now()))

    def _contribution(self) -> SharedStreams | None:
        if self.load_pending:
            return None
        holdings = self.keeper.holdings.at(clock.now() - _UPKEEP_LAG_S)
        self.shelf.seal_soon()
        self.odd_watch.note(holdings)
        return holdings.shared()
