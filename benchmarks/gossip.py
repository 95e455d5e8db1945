"""What real nodes send, with one stream of two columns, and how well 100 of them converge.

Bytes are those of the loopback interface, so they include HTTP, TCP and IP, and anything else that
uses it meanwhile. Each figure spans whole rounds. Where the stream is changing, every node takes a
row in every round, and those requests count too.
"""

import time
from dataclasses import dataclass

import numpy as np
import psutil

from benchmarks.measuring import Row, duration
from benchmarks.nodes import CYCLE_S, DEFAULT_PACE, ROUND_CYCLES, feed, local_cluster
from tests.support.nodes import settled
from tests.support.pooled import kl_from_pooled

BUDGET = 60_000  # bytes a second, which the first release was held to
CHANGING_BUDGET, UNCHANGED_BUDGET = 25_000, 5_000
SLOW_CYCLE_S = 1.0  # for 100 nodes on two cores
INTERVAL_S = 50
QUIET_ROUNDS = 4  # that pass before data counts as unchanged
NEW_ROWS = 3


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
        *(
            _traffic_row(f"a changing stream, {size}", trial.bytes_per_s, CHANGING_BUDGET)
            for size, trial in sizes.items()
        ),
        *_at_rest(4),
        *_at_rest(32),
    ]


def _traffic_row(case: str, bytes_per_s: float, budget: int) -> Row:
    work, figures = f"bytes that a node sends for {case}", f"{bytes_per_s / 1e3:.1f} kB/s"
    peer = f"{budget // 1000} kB/s"
    return Row(work, peer, bytes_per_s / budget, 1, figures=figures, lower_is_better=True)


def _loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def _at_rest(count: int) -> list[Row]:
    """The traffic while no row arrives, and how long one takes to show after such a silence."""
    period_s = CYCLE_S * ROUND_CYCLES
    with local_cluster() as cluster:
        nodes = cluster.start_many(count, *DEFAULT_PACE)
        total = len(feed(nodes, 300))
        settled(nodes, total, timeout_s=10 * period_s)
        time.sleep(QUIET_ROUNDS * period_s)
        before, span_s = _loopback_bytes(), 4 * period_s
        time.sleep(span_s)
        bytes_per_s = (_loopback_bytes() - before) / count / span_s
        waits_s = []
        for turn in range(1, NEW_ROWS + 1):
            # It weighs as much as all before it, so that a count shows it beyond doubt.
            nodes[turn].push([[0, 0]], weights=[total])
            pushed_at, total = time.monotonic(), 2 * total
            for node in nodes:
                settled([node], total, members=count, timeout_s=10 * period_s)
            waits_s.append(time.monotonic() - pushed_at)
            # So that the rows arrive at different points of a round, one just after its start.
            time.sleep((QUIET_ROUNDS + (turn - 1) / 2) * period_s)
    return [
        _traffic_row(f"unchanged data, {count} nodes", bytes_per_s, UNCHANGED_BUDGET),
        Row(
            f"the longest wait until a new row shows on all of {count} nodes",
            "a round",
            max(waits_s) / period_s,
            3,
            figures=f"{duration(max(waits_s))} against {duration(period_s)}",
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
            return _loopback_bytes(), sum(sum(process.cpu_times()[:2]) for process in processes)

        def keep_changing(rounds: int) -> None:
            nonlocal rows
            start = time.monotonic()
            for turn in range(rounds * count):
                row = rows[turn % count * 300 + turn // count, None]
                nodes[turn % count].push(row)
                rows = np.concatenate([rows, row])
                time.sleep(max(0, start + (turn + 1) * period_s / count - time.monotonic()))

        keep_changing(1)
        rounds = max(1, round(20 / period_s))
        span_s, before = period_s * rounds, counters()
        keep_changing(rounds)
        sent, cpu_s = (new - old for new, old in zip(counters(), before, strict=True))
        settled(nodes, len(rows), timeout_s=3 * period_s)
        scott = rows.std(axis=0) * len(rows) ** (-1 / 6)
        worst_kl = max(kl_from_pooled(node, rows, scott) for node in nodes)
    return _Trial(sent / count / span_s * cycle_s / CYCLE_S, worst_kl, cpu_s / count / span_s)
