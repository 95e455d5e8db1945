"""A node with `--sync-interval`. Its protocol is never started: it only calls a hub."""

import asyncio
import logging
import time
from functools import cached_property, lru_cache

from dkde_node._api.shapes.gateways import Calls
from dkde_node._daemon import clock
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gateways.absences import date_of
from dkde_node._daemon.gateways.catalog import GatewayCatalog
from dkde_node._daemon.gateways.courier import Courier
from dkde_node._daemon.gateways.writes import GatewayWrites
from dkde_node._errors import DkdeError
from dkde_node._holdings import delivering
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._protocol.gateways.dispatches import Card, Dispatches
from dkde_node._protocol.history.clocks import TOLERANCE_S
from dkde_node._protocol.messages import Pace
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import SharedStreams

_log = logging.getLogger(__name__)

_LOSS_SHOWN_S = 86_400
_DROPS = {
    "expired": (
        "as older than their stream's history_s; make that longer than the time between two "
        "calls, and check this machine's clock"
    ),
    "deleted": (
        "as their stream was deleted everywhere; they are those from before that, and any later "
        "ones in the same time slices"
    ),
}


class GatewayDaemon(Daemon):
    _catalog_type, _writes_type = GatewayCatalog, GatewayWrites

    @cached_property
    def card(self) -> Card:
        settings = self.settings
        assert settings.sync_interval_s is not None
        who = settings.protocol.cluster, self.node.identity.id, settings.name
        return Card(*who, settings.sync_interval_s)

    @cached_property
    def courier(self) -> Courier:
        return Courier(self, self.keeper, self.seeds, self.new_dialler)

    @property
    def holdings(self) -> Holdings:
        return self.keeper.holdings

    @property
    def waiting_rows(self) -> float:
        return delivering.rows_in(delivering.waiting(self.holdings))

    def surroundings(self) -> Surroundings:
        return self.writes.surroundings()

    def wall(self) -> float:
        return time.time()

    def status(self) -> NodeStatus:
        now, own, interval_s = (
            clock.now(),
            delivering.dispatches_in(self.holdings),
            self.card.interval_s,
        )
        estimate, declarations = _estimate_of(own), own.outlook and own.outlook.declarations
        return self.node.status(now)._replace(
            round=estimate.round if estimate else 0,
            started_at=min(self.courier.due_at - interval_s, now),
            pace=Pace(interval_s, interval_s),
            estimate=estimate,
            dials_out=True,
            news=(declarations,) if declarations else (),
            time=now + own.offset_s,
            is_behind=False,
            has_first_release=False,
            is_gateway=True,
        )

    def calls(self) -> Calls:
        called_at = delivering.dispatches_in(self.holdings).called_at
        next_in_s = max(self.courier.due_at - clock.now(), 0.0)
        return Calls(self.card.interval_s, called_at, next_in_s, self.waiting_rows)

    def is_introduced(self) -> bool:
        return self.courier.has_tried or self.status().estimate is not None

    def start(self) -> None:
        """Its chores make the calls."""

    async def leave(self, patience_s: float, longest_s: float) -> None:
        """It calls once more if rows wait, or if no hub should expect it again."""
        self.writes.is_closing = True
        is_last = self.is_retiring or not self.keeper.durable
        if not (is_last or self.waiting_rows):
            return
        try:
            async with asyncio.timeout(longest_s if is_last else patience_s):
                await self.courier.call(is_last)
        except (TimeoutError, DkdeError):
            fate = "wait in the data directory" if self.keeper.durable else "are lost"
            if rows := self.waiting_rows:
                _log.warning("no seed took the last call, so %s rows %s", f"{rows:,.0f}", fate)

    def _contribution(self) -> None:
        return None

    def _cluster_warnings(self) -> dict[str, str]:
        own, now = delivering.dispatches_in(self.holdings), clock.now()
        found = self.node.recent_notices(now)
        if self.courier.fault is not None:
            since = f"since {date_of(own.called_at)}" if own.called_at else "yet"
            waiting = f"{self.waiting_rows:,.0f} rows wait"
            found["calls"] = (
                f"no seed has taken a call {since}, and {waiting}: {self.courier.fault}"
            )
        if not self.keeper.durable:
            found["no disk"] = "this gateway has no --data-dir, so a crash loses the rows that wait"
        for cause, (rows, at) in own.drops.items():
            if now + own.offset_s < at + _LOSS_SHOWN_S:
                found[f"{cause} rows"] = (
                    f"at {date_of(at)}, {rows:,.0f} rows were dropped undelivered, {_DROPS[cause]}"
                )
        if abs(ahead_s := clock.wall_offset_s() - own.offset_s) > TOLERANCE_S and own.is_told:
            how = "ahead of" if ahead_s > 0 else "behind"
            found["clock"] = (
                f"this machine's clock is {abs(ahead_s):,.0f} s {how} the cluster's, so rows are "
                "dated by the cluster's; set it"
            )
        return found


@lru_cache(1)
def _estimate_of(own: Dispatches) -> Estimate | None:
    if own.outlook is None:
        return None
    told = [gloss.provenance for gloss in own.outlook.glosses.values()]
    return Estimate(
        max((one.round or 0 for one in told), default=0),
        own.copied_at - own.offset_s,
        max((one.nodes for one in told), default=1),
        max((one.imbalance for one in told), default=0.0),
        own.outlook.estimates or SharedStreams(),
    )
