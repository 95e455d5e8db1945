"""Gather StatsD samples for a while, and add them to their streams together."""

import asyncio
import logging
import math
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dkde_node import _limits as limits
from dkde_node._daemon import clock
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.statsd.drops import Drops
from dkde_node._daemon.statsd.receiving import receiving
from dkde_node._sources.statsd_samples import Samples

_log = logging.getLogger(__name__)

_TICK_S = 0.25
_COUNT_DROPS_S = 1.0
# A flush costs about the same for each series, however few its rows. So the more series a node
# has, the longer their samples wait, unless a round is about to begin.
_WAIT_PER_SERIES_S = 0.03
_LONGEST_WAIT_S = 5.5  # a default round and a little, so that the flush before each round will do
_WAITS_PER_WINDOW = 50
_ENOUGH_ROWS = limits.MAX_ROWS // 8


class _Listener:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._samples = self._no_samples()
        self._due_at = -math.inf
        self._flushed_for = -math.inf  # the start of a round
        self._drops: list[Drops] = []

    def _no_samples(self) -> Samples:
        daemon = self._daemon
        return Samples(
            daemon.settings.statsd_label,
            lambda name: name in daemon.keeper.holdings.streams,
            daemon.statsd_lines,
            daemon.settings.statsd_tags,
        )

    def take(self, lines: bytes) -> None:
        self._samples.take(lines)

    def watch(self, sockets: list[socket.socket]) -> None:
        self._drops = list(map(Drops, sockets))
        self._count_drops()
        if self._daemon.statsd_dropped_packets is None:
            _log.warning("this system does not say how many StatsD packets it drops")

    async def count_drops(self) -> None:
        self._count_drops()

    def _count_drops(self) -> None:
        daemon, counts = self._daemon, [drops.fresh() for drops in self._drops]
        if None in counts:
            daemon.statsd_dropped_packets, self._drops = None, []
        elif fresh := sum(filter(None, counts)):
            daemon.statsd_dropped_packets = total = (daemon.statsd_dropped_packets or 0) + fresh
            text = (
                f"the system has dropped {total:,} StatsD packets that came faster than this node "
                "read them, so their samples are in no answer; raise net.core.rmem_max to 4 MiB, "
                "give the node more CPU, or put more lines in a packet"
            )
            daemon.node.warn(clock.now(), "statsd packets", text)

    async def tick(self) -> None:
        now, rows = clock.now(), self._samples.rows
        near_from, begins_at = self._daemon.keeper.round_is_near
        is_last_call = near_from <= now < begins_at and self._flushed_for < near_from
        if rows and (is_last_call or now >= self._due_at or rows >= _ENOUGH_ROWS):
            self._flushed_for = begins_at if is_last_call else self._flushed_for
            await self.flush()
            self._due_at = now + self._wait_s()

    def _wait_s(self) -> float:
        streams = self._daemon.keeper.holdings.streams.values()
        series = sum(len(stream.series) for stream in streams)
        window_s = min((stream.window_s for stream in streams), default=math.inf)
        return min(series * _WAIT_PER_SERIES_S, window_s / _WAITS_PER_WINDOW, _LONGEST_WAIT_S)

    async def flush(self) -> None:
        samples, self._samples = self._samples, self._no_samples()
        if samples.rows:
            await asyncio.shield(self._daemon.background.attempt(lambda: self._add(samples)))

    async def _add(self, samples: Samples) -> None:
        daemon = self._daemon
        refused = await daemon.writes.add_unattended(
            samples.uploads(), *daemon.settings.statsd_terms
        )
        for name, error in refused.items():
            daemon.writes.rejected_rows["statsd_refused"] += samples.rows_of(name)
            daemon.node.warn(clock.now(), "statsd", f"StatsD samples are being dropped: {error}")


@asynccontextmanager
async def listening(daemon: Daemon) -> AsyncIterator[None]:
    address = daemon.settings.statsd
    if address is None:
        yield
        return
    listener, repeat = _Listener(daemon), daemon.background.repeat
    flushing = asyncio.create_task(repeat(listener.tick, _TICK_S))
    try:
        async with receiving(address, listener.take, daemon.background) as sockets:
            listener.watch(sockets)
            counting = asyncio.create_task(repeat(listener.count_drops, _COUNT_DROPS_S))
            try:
                yield
            finally:
                counting.cancel()
    finally:
        flushing.cancel()
        await listener.flush()
