"""Gather StatsD samples for a moment, and add them to their streams in batches."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dkde_node import _limits as limits
from dkde_node._daemon import clock
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.statsd.receiving import receiving
from dkde_node._errors import DkdeError
from dkde_node._model.batch import Batch, Upload
from dkde_node._model.offered import Offered
from dkde_node._sources.statsd import Metric, parse

_FLUSH_S = 0.25


@dataclass(slots=True)
class _Gathered:
    values: list[float] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)

    def upload(self) -> Upload:
        """A line without the label's tag is not at fault, so it goes in a batch without labels."""
        values, weights = np.array(self.values)[:, None], np.array(self.weights)
        tagged = np.array([label is not None for label in self.labels])
        labels = [label for label in self.labels if label is not None]
        return Upload(
            Offered(1),
            [
                Batch(values[tagged], list(labels), weights[tagged]),
                Batch(values[~tagged], None, weights[~tagged]),
            ],
        )


class _Listener(asyncio.DatagramProtocol):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._streams: dict[str, _Gathered] = {}
        self._waiting = 0

    def datagram_received(self, data: bytes, addr: object) -> None:
        for line in data.splitlines():
            if line.strip():
                metric = parse(line, self._daemon.settings.statsd_label)
                outcome = metric if isinstance(metric, str) else self._gather(metric)
                self._daemon.statsd_lines[outcome] += 1

    def _gather(self, metric: Metric) -> str:
        count = len(metric.values)
        if self._waiting + count > limits.MAX_ROWS:
            return "dropped"
        if metric.stream not in self._streams:
            # Streams that the node holds always have a place, however many other names arrive.
            held = metric.stream in self._daemon.keeper.holdings.streams
            if not held and len(self._streams) >= 2 * limits.MAX_STREAMS:
                return "dropped"
            self._streams[metric.stream] = _Gathered()
        gathered = self._streams[metric.stream]
        gathered.values += metric.values
        gathered.weights += [metric.weight] * count
        gathered.labels += [metric.label] * count
        self._waiting += count
        return "taken"

    async def flush(self) -> None:
        streams, self._streams, self._waiting = self._streams, {}, 0
        attempt = self._daemon.background.attempt
        adding = asyncio.gather(*(attempt(partial(self._add, *item)) for item in streams.items()))
        await asyncio.shield(adding)

    async def _add(self, name: str, gathered: _Gathered) -> None:
        daemon = self._daemon
        try:
            window_s = daemon.settings.statsd_window_s or None
            await daemon.writes.add(name, gathered.upload, window_s=window_s, unattended=True)
        except DkdeError as error:
            daemon.writes.rejected_rows["statsd_refused"] += len(gathered.values)
            daemon.node.warn(clock.now(), "statsd", f"StatsD samples are being dropped: {error}")


@asynccontextmanager
async def listening(daemon: Daemon) -> AsyncIterator[None]:
    address = daemon.settings.statsd
    if address is None:
        yield
        return
    listener = _Listener(daemon)
    flushing = asyncio.create_task(daemon.background.repeat(listener.flush, _FLUSH_S))
    try:
        async with receiving(address, listener):
            yield
    finally:
        flushing.cancel()
        await listener.flush()
