"""What a week's history of 200 series takes, and what a day's timeline of one of them costs."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measuring import Row, cpu_seconds_of, duration, peak_megabytes_of
from benchmarks.nodes import DEFAULT_PACE, local_cluster
from benchmarks.timers import SPREAD, endpoint_name, timer_name
from dkde_node._daemon import clock
from dkde_node._daemon.storage.store import Store
from dkde_node._model.definition import Column, Definition
from tests.support.nodes import NodeProcess, wait_for
from tests.support.recorder import SIZING, Recorder

TIMERS, ENDPOINTS = 8, 25
DAY_S, DAYS = 86_400, 9
ROWS = 300 * ENDPOINTS  # of a timer in a round, so that every series has all its kernels
LONG_ROUND_S, FINE_S = 600, 3_600  # only the last hour has rounds of five seconds


def run() -> list[Row]:
    with local_cluster() as cluster:
        directory = cluster.folder / "week"
        sizes = _record(directory, cluster.name)
        node = cluster.start(*DEFAULT_PACE, "--data-dir", directory)
        wait_for(lambda: node.query(stream=timer_name(0))["converged"], 120)
        rows = _timelines(node)
        for timer in range(TIMERS):
            node.query("/quantiles", timer_name(timer), last=7 * DAY_S, by="endpoint", step=DAY_S)
        memory_mb, disk_mb = peak_megabytes_of(node.process.pid), _megabytes(directory)
    return [
        _row("peak memory with a week of 200 series", "200 MB", memory_mb, 200, 1),
        _row("disk for that week", "200 MB", disk_mb, 200, 1),
        _row("history after 8.5 days", "after 7.5", sizes[8][0], sizes[7][0], 1.1),
        _row("disk after 8.5 days", "after 7.5", sizes[8][1], sizes[7][1], 1.1),
        *rows,
    ]


def _record(directory: Path, cluster: str) -> dict[int, tuple[float, float]]:
    """Returns the megabytes of the history and of the directory, at each day's noon."""
    ends_at, rng, sizes = time.time(), np.random.default_rng(0), {}
    recorder = Recorder(ends_at - DAYS * DAY_S, clock.wall_offset_s())
    definition = Definition((Column("ms"),), window_s=300, tags=("endpoint",), history_s=7 * DAY_S)
    tags = {"endpoint": [endpoint_name(at % ENDPOINTS) for at in range(ROWS)]}
    for timer in range(TIMERS):
        recorder.define(timer_name(timer), definition)
    store = Store(directory, SIZING)
    contents = store.begin(cluster)
    while recorder.time < ends_at:
        for timer in range(TIMERS):
            recorder.push(timer_name(timer), rng.lognormal(3 + timer / 4, SPREAD, ROWS), tags)
        recorder.end_round(LONG_ROUND_S if recorder.time < ends_at - FINE_S else 5)
        store.save(replace(contents, holdings=recorder.holdings, proven=recorder.time), {})
        day = int(DAYS - (ends_at - recorder.time) / DAY_S - 0.5 + 1e-6)
        sizes.setdefault(day, (recorder.holdings.history.size_bytes / 1e6, _megabytes(directory)))
    store.close()
    return sizes


def _timelines(node: NodeProcess) -> list[Row]:
    series = ((timer_name(at % TIMERS), endpoint_name(at // TIMERS)) for at in count())

    def timeline(stream: str, endpoint: str) -> None:
        node.query("/quantiles", stream, last=DAY_S, step=300, **{"where.endpoint": endpoint})

    def plain(stream: str, endpoint: str) -> None:
        node.query("/quantiles", stream, **{"where.endpoint": endpoint})

    new_s = _cpu_s(node, lambda: timeline(*next(series)))
    again_s = _cpu_s(node, lambda: timeline(timer_name(0), endpoint_name(0)))
    plain_new_s = _cpu_s(node, lambda: plain(*next(series)))
    plain_again_s = _cpu_s(node, lambda: node.query("/quantiles", timer_name(0)))
    return [
        Row(
            f"a day's timeline of one series, {when}",
            f"a plain quantile query, {peers_when}",
            ours_s / peers_s,
            20 if when == peers_when else None,
            figures=f"{duration(ours_s)} against {duration(peers_s)} of the node's CPU",
            lower_is_better=True,
        )
        for when, ours_s, peers_when, peers_s in (
            ("asked again", again_s, "asked again", plain_again_s),
            ("new", new_s, "new", plain_new_s),
            ("new", new_s, "asked again", plain_again_s),
        )
    ]


def _cpu_s(node: NodeProcess, ask: Callable[[], object]) -> float:
    found = []
    for _ in range(60):
        before = cpu_seconds_of(node.process.pid)
        ask()
        found.append(cpu_seconds_of(node.process.pid) - before)
    return median(found)


def _megabytes(directory: Path) -> float:
    return sum(path.stat().st_size for path in directory.iterdir()) / 1e6


def _row(work: str, peer: str, ours_mb: float, peers_mb: float, target: float) -> Row:
    figures = f"{ours_mb:.1f} MB against {peers_mb:.1f} MB"
    return Row(work, peer, ours_mb / peers_mb, target, figures=figures, lower_is_better=True)
