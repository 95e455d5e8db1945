"""What real nodes send, with one stream of two columns, and how well 100 of them converge.

Bytes are those of the loopback interface, so they include HTTP, TCP and IP, and anything else that
uses it meanwhile. Each figure spans whole rounds.
"""

import time
from dataclasses import dataclass

import psutil

from benchmarks.measuring import Row
from benchmarks.nodes import CYCLE_S, ROUND_CYCLES, feed, local_cluster
from tests.support.nodes import settled
from tests.support.pooled import kl_from_pooled

BUDGET = 60_000  # bytes a second
SLOW_CYCLE_S = 1.0  # for 100 nodes on two cores
INTERVAL_S = 50


@dataclass(frozen=True)
class _Trial:
    bytes_per_s: float  # of one node, scaled to the default cycle
    worst_kl: float
    cpu_share: float  # of one core, by one node


def run() -> list[Row]:
    few, some = _trial(4), _trial(32)
    many, resting = _trial(100, SLOW_CYCLE_S), _trial(4, interval_s=INTERVAL_S)
    sizes = {"4 nodes": few, "32 nodes": some, "100 nodes (cycle 1 s, scaled)": many}
    share = CYCLE_S * ROUND_CYCLES / INTERVAL_S
    return [
        *(
            Row(
                f"bytes that a node sends, {size}",
                "60 kB/s",
                trial.bytes_per_s / BUDGET,
                1,
                f"worst KL {trial.worst_kl:.1e}",
                f"{trial.bytes_per_s / 1e3:.1f} kB/s, {trial.cpu_share:.1%} of a core",
                lower_is_better=True,
            )
            for size, trial in sizes.items()
        ),
        Row("worst KL of 100 nodes", "1e-3", many.worst_kl / 1e-3, 1, lower_is_better=True),
        Row(
            f"bytes with --round-interval {INTERVAL_S}, which gossips {share:.0%} of the time",
            "no interval",
            resting.bytes_per_s / few.bytes_per_s,
            1.1 * share,
            f"worst KL {resting.worst_kl:.1e}",
            f"{resting.bytes_per_s / 1e3:.1f} kB/s",
            lower_is_better=True,
        ),
    ]


def _trial(count: int, cycle_s: float = CYCLE_S, interval_s: float | None = None) -> _Trial:
    period_s = interval_s or cycle_s * ROUND_CYCLES
    with local_cluster() as cluster:
        pace = "--cycle", cycle_s, "--round-interval", period_s
        nodes = [cluster.start(*pace)]
        nodes += [cluster.start(*pace, seed=nodes[0]) for _ in range(count - 1)]
        rows = feed(nodes, 300)
        settled(nodes[:1], len(rows), members=count, timeout_s=10 * period_s)
        processes = [psutil.Process(node.process.pid) for node in nodes]

        def counters() -> tuple[int, float]:
            sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
            return sent, sum(sum(process.cpu_times()[:2]) for process in processes)

        span_s, before = period_s * max(1, round(20 / period_s)), counters()
        time.sleep(span_s)
        sent, cpu_s = (new - old for new, old in zip(counters(), before, strict=True))
        settled(nodes, len(rows), timeout_s=3 * period_s)
        scott = rows.std(axis=0) * len(rows) ** (-1 / 6)
        worst_kl = max(kl_from_pooled(node, rows, scott) for node in nodes)
    return _Trial(sent / count / span_s * cycle_s / CYCLE_S, worst_kl, cpu_s / count / span_s)
