"""What 200 series of StatsD timers cost a node at the defaults, beside a DDSketch agent.

Each of two nodes, and the agent, gets 1,000 lines a second. Bytes are message bodies. The agent's
collector is left out, though a node does that job too.
"""

import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np
import psutil

from benchmarks.ddsketch_agent import FLUSH_S
from benchmarks.measuring import Row
from benchmarks.nodes import CYCLE_S, DEFAULT_PACE, local_cluster
from tests.monitoring.statsd_port import port_of

STREAMS, LABELS, LINES_PER_S, PACKET_LINES = 2, 100, 1_000, 25
WARM_FLUSHES = 8  # by then each series has more than L rows, so messages have their full size
MEASURED_FLUSHES = 6
PEER = "a DDSketch (1%) agent in Python"


def run() -> list[Row]:
    options = *DEFAULT_PACE, "--statsd", "127.0.0.1:0", "--statsd-label", "endpoint"
    with local_cluster() as cluster, _agent() as agent:
        nodes = cluster.start_many(2, *options)
        node, ports = nodes[0], [*map(port_of, nodes), int(agent.stdout.readline())]

        def counters() -> list[float]:
            sent = node.metric("dkde_gossip_bytes_total", direction="sent")
            return [time.monotonic(), sent, node.metric("dkde_exchanges_total")]

        def cpu_times() -> list[float]:
            return [sum(psutil.Process(p.pid).cpu_times()[:2]) for p in (node.process, agent)]

        with _sending(ports):
            for _ in range(WARM_FLUSHES):
                agent.stdout.readline()
            # The scrapes are dear, so CPU time is taken between them.
            first = counters()
            start, cpu_before = time.monotonic(), cpu_times()
            flushes = [int(agent.stdout.readline()) for _ in range(MEASURED_FLUSHES)]
            ours, peers = np.subtract(cpu_times(), cpu_before) / (time.monotonic() - start)
            span_s, sent, exchanges = np.subtract(counters(), first)
    our_rate, peers_rate = sent / span_s, np.mean(flushes) / FLUSH_S
    work = f"{STREAMS * LABELS} series at {LINES_PER_S:,} lines a second"
    pace = f"{exchanges / span_s:.1f} exchanges a second, at a cycle of {CYCLE_S} s"
    cpu = f"{ours:.1%} against {peers:.1%} of a core"
    traffic = f"{our_rate:,.0f} against {peers_rate:,.0f} bytes a second"
    return [
        Row(f"CPU for {work}", PEER, ours / peers, None, pace, cpu, lower_is_better=True),
        Row(f"bytes for {work}", PEER, our_rate / peers_rate, None, pace, traffic, True),
    ]


@contextmanager
def _agent() -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", "benchmarks.ddsketch_agent"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as agent:
        try:
            yield agent
        finally:
            agent.kill()


@contextmanager
def _sending(ports: list[int]) -> Iterator[None]:
    done, rng, start = threading.Event(), np.random.default_rng(0), time.monotonic()

    def send() -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as out:
            for lines in count(0, PACKET_LINES):
                if done.wait(start + lines / LINES_PER_S - time.monotonic()):
                    return
                for port in ports:
                    out.sendto(_packet(rng), ("127.0.0.1", port))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        done.set()
        sender.join()


def _packet(rng: np.random.Generator) -> bytes:
    streams, labels = rng.choice(STREAMS, PACKET_LINES), rng.choice(LABELS, PACKET_LINES)
    lines = zip(streams, rng.lognormal(4, 1, PACKET_LINES), labels, strict=True)
    return b"\n".join(b"latency%d:%.3f|ms|#endpoint:/%d" % line for line in lines)
