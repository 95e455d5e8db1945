"""What a node does in the background, besides gossip."""

import asyncio
import logging
from collections.abc import Coroutine
from functools import partial

from dkde_node import _limits as limits
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gateways.daemon import GatewayDaemon
from dkde_node._daemon.journal import Journal
from dkde_node._daemon.local.loading import load, should_load_again
from dkde_node._errors import DkdeError
from dkde_node._holdings.holdings import Holdings

_log = logging.getLogger(__name__)

_TICK_S = 0.5
_SLOWEST_LONELY_LOOKUP_S = 5


def chores(daemon: Daemon) -> list[Coroutine[None, None, None]]:
    pace = daemon.settings.protocol.pace
    tick_s = min(_TICK_S, pace.length_s / 4)
    attempt, repeat = daemon.background.attempt, daemon.background.repeat
    common = [
        repeat(partial(_keep_up, daemon), tick_s),
        repeat(partial(_look_around, daemon, Journal(daemon)), tick_s),
    ]
    if isinstance(daemon, GatewayDaemon):
        return [*common, repeat(daemon.courier.call_if_due, min(tick_s, daemon.card.interval_s))]
    return [
        _keep_resolving(daemon),
        attempt(partial(_finish_loading, daemon)),
        *common,
        repeat(daemon.odd_watch.check, tick_s),
    ]


async def _keep_resolving(daemon: Daemon) -> None:
    pace = daemon.settings.protocol.pace
    lonely_s = min(pace.length_s / 4, _SLOWEST_LONELY_LOOKUP_S)
    while True:
        await daemon.background.attempt(daemon.resolve_seeds)
        await asyncio.sleep(pace.period_s if daemon.status().peers else lonely_s)


async def _finish_loading(daemon: Daemon) -> None:
    settings = daemon.settings
    if not daemon.load_pending:
        return
    await daemon.writes.introduction()
    around = daemon.writes.surroundings()

    def again(holdings: Holdings) -> tuple[Holdings, None]:
        # A pipe cannot be read twice.
        if settings.load and settings.load.is_file():
            holdings = load(holdings, settings.stream, settings.load, settings.reading, around)
        return holdings, None

    def taken(holdings: Holdings) -> tuple[Holdings, None]:
        """No row has left yet, so the cluster's floor is the one that they are taken under."""
        name = settings.stream
        return holdings.changed(lambda s: s.under_its_floor() if s.name == name else s), None

    try:
        if should_load_again(daemon.keeper.holdings, settings.stream, around):
            await daemon.keeper.apply(again, "upkeep")
        await daemon.writes.keep_up()
        await daemon.keeper.apply(taken, "upkeep")
    except DkdeError as error:
        _log.warning("the cluster's definition of %r is not adopted: %s", settings.stream, error)
    finally:
        daemon.load_pending = False


async def _keep_up(daemon: Daemon) -> None:
    _remember_peers(daemon)
    await daemon.writes.keep_up()


def _remember_peers(daemon: Daemon) -> None:
    """Keep the stored peers few and steady: in a large cluster the view changes every cycle."""
    known, stored = {p.identity.id: p.route for p in daemon.status().peers}, daemon.keeper.peers
    enough = min(len(known), limits.MAX_LOST_PEERS // 8)
    is_current = sum(stored.get(peer_id) == route for peer_id, route in known.items()) >= enough
    small = len(known) < daemon.settings.protocol.view_size
    if not is_current or (small and known.items() - stored.items()):
        daemon.keeper.peers = dict([*daemon.node.addresses().items()][: limits.MAX_LOST_PEERS])


async def _look_around(daemon: Daemon, journal: Journal) -> None:
    for secrets in (daemon.keys, daemon.tokens):
        if secrets is not None:
            secrets.refresh()
    daemon.catalog.forget_vanished()
    journal.note_changes()
