"""CPU time of StatsD and scrapes on a lone node: `python -m tests.monitoring.cost`."""

import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from tests.monitoring.statsd_port import send
from tests.support.nodes import Cluster

LABELS, SECONDS, PACKET_LINES = 50, 15, 25


def cpu_s(node, work):
    process = psutil.Process(node.process.pid)
    before = sum(process.cpu_times()[:2])
    work()
    return sum(process.cpu_times()[:2]) - before


def feed(node, lines_a_second):
    random, start = np.random.default_rng(1), time.monotonic()
    for sent in range(0, lines_a_second * SECONDS, PACKET_LINES):
        time.sleep(max(0, start + sent / lines_a_second - time.monotonic()))
        values, labels = random.lognormal(4, 1, PACKET_LINES), random.choice(LABELS, PACKET_LINES)
        pairs = zip(values, labels, strict=True)
        send(node, b"\n".join(b"latency:%.3f|ms|#endpoint:/%d" % pair for pair in pairs))


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        options = "--statsd", "127.0.0.1:0", "--statsd-label", "endpoint"
        node = cluster.start("--cycle", 0.25, *options)
        sent = 0
        for rate in (10_000, 1_000):
            share = cpu_s(node, lambda rate=rate: feed(node, rate)) / SECONDS
            sent += rate * SECONDS
            print(f"{rate:,} StatsD lines a second: {share:.0%} of a core")
        print(f"a scrape: {cpu_s(node, lambda: node.request('GET', '/metrics')):.2f} s")
        print(f"lines taken: {node.metric('dkde_statsd_lines_total'):,.0f} of {sent:,}")


if __name__ == "__main__":
    main()
