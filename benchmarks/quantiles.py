"""Quantiles of real round-trip times over 32 nodes, beside sketches merged at a collector.

DKDE_TEST_DATA names the folder that holds planetlab_rtt_60k.csv. Each node gets the rows of a few
neighbouring hosts, so the nodes' data differ, and they run a simulated round at the default
settings. An error is the worst of p50, p90, p99 and p99.9.
"""

from collections.abc import Callable

import msgspec
import numpy as np
from datasketches import kll_doubles_sketch, tdigest_double
from ddsketch import DDSketch
from ddsketch.pb.proto import DDSketchProto

from benchmarks.data_folder import data_folder
from benchmarks.measuring import Row
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire.v2_kernels import pack_series
from tests.support.exact import quantile_errors
from tests.support.heavy_tails import after_a_round, served_quantiles
from tests.support.round_trips import NODES, Q, round_trips

COLUMN = Column("ms")
REPEATS = 21  # KLL draws its own random numbers, so its median run is the one reported


def run() -> list[Row]:
    folder = data_folder()
    if not folder:
        return []
    values = round_trips(folder)
    served = after_a_round([values[node::NODES].copy() for node in range(NODES)], (COLUMN,))
    ours = max(quantile_errors(served_quantiles(own, COLUMN, Q), values, Q).max() for own in served)
    our_bytes = max(map(_sent_bytes, served))

    def beside(peer: str, error: float, size: int, target: float | None) -> Row:
        return Row(
            "worst error of p50 to p99.9 on any of 32 nodes",
            peer,
            ours / error,
            target,
            accuracy=f"{ours:.2%} against {error:.2%}",
            figures=f"{our_bytes:,} against {size:,} bytes" if size else "",
            lower_is_better=True,
        )

    klls = sorted(_merged(lambda: kll_doubles_sketch(200), values) for _ in range(REPEATS))
    return [
        beside("1%", 0.01, 0, 1),
        beside("merged t-digest (k = 100)", *_merged(lambda: tdigest_double(100), values), 1),
        beside("merged KLL (k = 200)", *klls[REPEATS // 2], 1),
        beside("DDSketch (1%)", *_ddsketch(values, 0.01), None),
        beside("DDSketch (0.2%)", *_ddsketch(values, 0.002), None),
    ]


def _sent_bytes(summary: Summary) -> int:
    """What its kernels and totals take in an exchange."""
    streams = SharedStreams([SharedStream("default", Definition((COLUMN,)), 0, {None: summary})])
    (sent,) = ProtocolSettings().sendable(streams).all
    return len(msgspec.msgpack.encode(pack_series(sent.summaries, sent.definition)))


def _merged(
    empty: Callable[[], tdigest_double | kll_doubles_sketch], values: Floats
) -> tuple[float, int]:
    """The error and the bytes of the sketch that a collector ends up with."""
    merged = empty()
    for node in range(NODES):
        sketch = empty()
        sketch.update(values[node::NODES].copy())
        merged.merge(sketch)
    estimates = np.array([merged.get_quantile(q) for q in Q])
    return quantile_errors(estimates, values, Q).max(), len(merged.serialize())


def _ddsketch(values: Floats, accuracy: float) -> tuple[float, int]:
    sketch = DDSketch(accuracy)  # its merge is exact, so one sketch stands for 32
    for value in values.tolist():
        sketch.add(value)
    estimates = np.array([sketch.get_quantile_value(q) for q in Q])
    return quantile_errors(estimates, values, Q).max(), DDSketchProto.to_proto(sketch).ByteSize()
