"""What a node does in the background, besides gossip."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial

from dkde_node import _limits as limits
from dkde_node._daemon.daemon import Daemon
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
    return [
        _keep_resolving(daemon),
        _finish_loading(daemon),
        repeat(daemon.writes.keep_up, tick_s),
        repeat(partial(_remember_peers, daemon, {}), tick_s),
        repeat(partial(_look_around, daemon, Journal(daemon)), tick_s),
    ]


async def repeat(chore: Callable[[], Awaitable[None]], every_s: float) -> None:
    while True:
        await asyncio.sleep(every_s)
        try:
            await chore()
        except DkdeError as error:  # a full disk or queue: the node's warnings tell of it
            _log.debug("put off: %s", error)
        except Exception:
            _log.exception("a background task failed, and will be tried again")


async def _keep_resolving(daemon: Daemon) -> None:
    pace = daemon.settings.protocol.pace
    lonely_s = min(pace.length_s / 4, _SLOWEST_LONELY_LOOKUP_S)
    while True:
        await daemon.resolve_seeds()
        await asyncio.sleep(pace.period_s if daemon.node.membership.view.peers else lonely_s)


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

    try:
        if should_load_again(daemon.keeper.holdings, settings.stream, around):
            await daemon.keeper.apply(again)
        await daemon.writes.keep_up()
    except DkdeError as error:
        _log.warning("the cluster's definition of %r is not adopted: %s", settings.stream, error)
    finally:
        daemon.load_pending = False


async def _remember_peers(daemon: Daemon, stored: dict[int, str]) -> None:
    """Keep the stored peers few and steady: in a large cluster the view changes every cycle."""
    membership = daemon.node.membership
    known = {peer_id: peer.route for peer_id, peer in membership.view.peers.items()}
    enough = min(len(known), limits.MAX_LOST_PEERS // 8)
    is_current = sum(stored.get(peer_id) == route for peer_id, route in known.items()) >= enough
    small = len(known) < daemon.settings.protocol.view_size
    if is_current and not (small and known.items() - stored.items()):
        return
    peers = dict([*known.items(), *membership.redial.lost.items()][: limits.MAX_LOST_PEERS])
    if peers != stored:
        await daemon.keeper.remember_peers(peers)
        stored.clear()
        stored.update(peers)


async def _look_around(daemon: Daemon, journal: Journal) -> None:
    for secrets in (daemon.keys, daemon.tokens):
        if secrets is not None:
            secrets.refresh()
    daemon.catalog.forget_vanished()
    journal.note_changes()
