"""A simulated node's own rows, under the real rules, beside a plain record of its promises.

The record knows nothing of slices. It says how many rows the node must still hold, and which floor
it owes them, whatever its peers define.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dkde_node._holdings import defining
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Definition
from dkde_node._model.names import Label
from dkde_node._model.offered import Offered
from dkde_node._protocol.node import Node
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStreams
from dkde_node._simulator.clock import VirtualClock
from dkde_node._simulator.schedules.breach import require

STREAM = "default"
ONE_COLUMN = Offered(1)


class _Promise(NamedTuple):
    weight: float
    taken_at: float
    keep_s: float
    floor: float


class Site:
    """It outlives its node's restarts, as a data directory does. Calling it gives its share."""

    def __init__(self, settings: ProtocolSettings, clock: VirtualClock) -> None:
        self._sizing, self._clock = Sizing.of(settings), clock
        self._holdings = Holdings()
        self._promised: list[_Promise] = []
        self.aside = SharedStreams()  # a second stream, which changes at other times

    @property
    def stream(self) -> LocalStream:
        return self._holdings.streams[STREAM].at(self._clock.now)

    def __call__(self) -> SharedStreams:
        stream, now = self.stream, self._clock.now
        owed = sum(row.weight for row in self._promised if now < row.taken_at + row.keep_s)
        require(
            stream.held_count >= owed * (1 - 1e-9),
            f"rows were deleted before their time: {stream.held_count:g} are left of {owed:g}",
        )
        # Each row that goes out is in a kernel that meets its floor. So the kernels under a floor
        # can weigh no more than the rows that were taken under lower ones.
        weights = [w for part in stream.shared.summaries.values() for w in part.kernels.weights]
        for floor in {row.floor for row in self._promised} - {0}:
            light = sum(weight for weight in weights if weight < floor * (1 - 1e-9))
            free = sum(row.weight for row in self._promised if row.floor < floor)
            require(light <= free * (1 + 1e-9), f"a kernel under the floor of {floor:g} went out")
        return SharedStreams([stream.shared, *self.aside.all])

    def feed(
        self, values: Sequence[float], labels: list[Label] | None, weight: float, node: Node | None
    ) -> None:
        """As StatsD does, so that no row is turned away."""
        around, holdings = self._around(node), self._holdings.at(self._clock.now)
        batch = Batch(np.array(values)[:, None], labels, np.full(len(values), weight))
        start = defining.stream_for(holdings, STREAM, ONE_COLUMN, around)
        fed = ingest(start, ONE_COLUMN, [batch], holdings, around, unattended=True).stream
        self._holdings = holdings.with_stream(fed)
        terms = fed.definition.window_s or math.inf, fed.definition.min_kernel_weight or 0
        self._promised.append(_Promise(weight * len(values), around.now, *terms))

    def define(self, definition: Definition, node: Node) -> None:
        """The one call that may take a promise back."""
        now, keep_s = self._clock.now, definition.window_s or math.inf
        floor = definition.min_kernel_weight or 0
        self._holdings = defining.define(self._holdings, STREAM, definition, self._around(node))
        self._promised = [
            # One that has run out may still be held, so it stays on record for its floor.
            row._replace(keep_s=keep_s if now < row.taken_at + row.keep_s else 0, floor=floor)
            for row in self._promised
        ]

    def keep_up(self, node: Node) -> None:
        self._holdings = self._holdings.with_stream(
            defining.following(self.stream, self._around(node))
        )

    def _around(self, node: Node | None) -> Surroundings:
        if node is None:
            return Surroundings(self._clock.now, self._sizing, period_s=0)
        return Surroundings.of(node.status(self._clock.now), self._sizing)
