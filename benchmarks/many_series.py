"""What 200 series of StatsD timers cost a node at the defaults, beside a DDSketch agent.

The nodes run the real protocol and codec on the simulator's clock, since a real node that is short
of CPU falls behind and then looks cheaper than it is. Their figures are for gossip alone, so they
are a lower bound. Neither side uses a socket, and the agent's collector is left out.
"""

import time
from collections import defaultdict

import numpy as np
from ddsketch import DDSketch
from ddsketch.pb.proto import DDSketchProto

from benchmarks.measuring import Row, seconds
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._simulator.network import Network
from dkde_node._simulator.startup import introduce, start_hosts
from dkde_node._simulator.topologies import random_views

STREAMS, LABELS, LINES_PER_S = 2, 100, 1_000
WINDOW_S = 300  # of a stream that StatsD creates
NODES, CYCLES = 8, 3
FLUSH_S = 5  # the agent's; as long as a round
PEER = "a DDSketch (1%) agent in Python"


def run() -> list[Row]:
    rng = np.random.default_rng(0)
    (our_cpu, our_bytes), (peers_cpu, peers_bytes) = _node(rng), _agent(rng)
    work = f"{STREAMS * LABELS} series at {LINES_PER_S:,} lines a second"
    cpu = f"{our_cpu:.1%} against {peers_cpu:.1%} of a core"
    traffic = f"{our_bytes:,.0f} against {peers_bytes:,.0f} bytes a second"
    return [
        Row(f"{what} for {work}", PEER, ratio, figures=figures, lower_is_better=True)
        for what, ratio, figures in [
            ("CPU", our_cpu / peers_cpu, cpu),
            ("bytes", our_bytes / peers_bytes, traffic),
        ]
    ]


def _node(rng: np.random.Generator) -> tuple[float, float]:
    """One node's CPU seconds and bytes sent, in a second of the simulator's clock."""
    network, definition = Network(), Definition((Column("value"),))
    rows, kept = LINES_PER_S * WINDOW_S // (STREAMS * LABELS), network.settings.stored_kernels

    def summary() -> Summary:
        return Summary.of_rows(definition.columns, rng.lognormal(4, 1, (rows, 1)), None, kept)

    def stream(name: str) -> SharedStream:
        return SharedStream(name, definition, 0, {f"/{i}": summary() for i in range(LABELS)})

    data = [SharedStreams(stream(f"latency{i}") for i in range(STREAMS)) for _ in range(NODES)]
    introduce(network, start_hosts(network, data, rng), random_views(NODES, NODES - 1, rng))
    network.run_for(network.settings.cycle_s)
    span_s = CYCLES * network.settings.cycle_s
    cpu_before, bytes_before = time.process_time(), network.bytes_sent
    network.run_for(span_s)
    cpu_s, sent = time.process_time() - cpu_before, network.bytes_sent - bytes_before
    return cpu_s / span_s / NODES, sent / span_s / NODES


def _agent(rng: np.random.Generator) -> tuple[float, float]:
    """The same for an agent that parses its lines, and encodes a sketch of each series."""
    count = LINES_PER_S * FLUSH_S
    fields = rng.choice(STREAMS, count), rng.lognormal(4, 1, count), rng.choice(LABELS, count)
    lines = [b"latency%d:%.3f|ms|#endpoint:/%d" % line for line in zip(*fields, strict=True)]

    def flushed_bytes() -> int:
        sketches = defaultdict(lambda: DDSketch(relative_accuracy=0.01))
        for line in lines:
            head, _, tags = line.split(b"|")
            name, value = head.split(b":")
            sketches[name + tags].add(float(value))
        return sum(
            len(series + DDSketchProto.to_proto(sketch).SerializeToString())
            for series, sketch in sketches.items()
        )

    return seconds(flushed_bytes) / FLUSH_S, flushed_bytes() / FLUSH_S
