"""Requests a second under wrk: queries beside a bare handler, and ingest with and without a disk.

The sides take many short turns, since a shared machine changes speed from second to second. Each
figure is the mean of the turns.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.measuring import Row
from benchmarks.nodes import CYCLE_S, DEFAULT_PACE, ROUND_CYCLES, feed, local_cluster
from tests.support.nodes import NodeProcess, settled
from tests.support.shapes import blobs

TURNS, TURN_S = 25, 1
STEADY_LOAD_S = 16  # three rounds
BATCH_ROWS = 1_000
QUERIES = {"GET /pdf": "pdf?at=0.5,1", "GET /quantiles": "quantiles?column=x1&q=0.5,0.99"}


def run() -> list[Row]:
    if not shutil.which("wrk"):
        raise SystemExit("the serving benchmark needs wrk on PATH")
    return [*_queries(), *_ingest()]


def _wrk(url: str, connections: int, *options: object, seconds: int = TURN_S) -> float:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", *map(str, options), url]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert not re.search("Non-2xx|Socket errors", report), report
    return float(report.split("Requests/sec:")[1].split()[0])


def _in_turns(*sides: Callable[[], float]) -> list[float]:
    turns = [[side() for side in sides] for _ in range(TURNS)]
    return [mean(rates) for rates in zip(*turns, strict=True)]


@contextmanager
def _bare_server() -> Iterator[str]:
    command = [sys.executable, "-m", "benchmarks.bare_server"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/"
        finally:
            server.kill()


def _queries() -> list[Row]:
    with local_cluster() as cluster, _bare_server() as bare:
        nodes = cluster.start_many(3, *DEFAULT_PACE)
        settled(nodes, len(feed(nodes, 10_000)))
        urls = [f"{nodes[0].url}/v1/streams/default/{query}" for query in QUERIES.values()]
        peer, *ours = _in_turns(*(partial(_wrk, url, 32) for url in [bare, *urls]))
        first, first_at = _last_round(nodes[0], len(nodes))
        _wrk(urls[0], 32, seconds=STEADY_LOAD_S)
        last, last_at = _last_round(nodes[0], len(nodes))
    rows = [
        Row(
            f"{name}, 32 connections, one of 3 gossiping nodes",
            "a bare aiohttp JSON handler",
            rate / peer,
            0.5,
            figures=f"{rate:,.0f} against {peer:,.0f} a second",
        )
        for name, rate in zip(QUERIES, ours, strict=True)
    ]
    lateness = (last_at - first_at) / (last - first) / (CYCLE_S * ROUND_CYCLES)
    on_time = Row("a round under that load", "as set", lateness, 1.05, lower_is_better=True)
    return [*rows, on_time]


def _last_round(node: NodeProcess, nodes: int) -> tuple[int, float]:
    """The number of the last finished round, and when it ended."""
    about = node.get("/v1/node")
    assert (about["warnings"], about["estimate"]["nodes"]) == ([], nodes), about
    return about["estimate"]["round"], time.monotonic() - about["estimate"]["age_s"]


def _ingest() -> list[Row]:
    with local_cluster() as cluster:
        script = _posting_script(cluster.folder)
        nodes = [
            cluster.start(*DEFAULT_PACE, "--data-dir", cluster.folder / "data"),
            cluster.start(*DEFAULT_PACE),
        ]
        urls = [f"{node.url}/v1/streams/default/samples" for node in nodes]
        rows = []
        for writers in (1, 8):
            sides = (partial(_wrk, url, writers, "-s", script) for url in urls)
            durable, memory = (BATCH_ROWS * rate for rate in _in_turns(*sides))
            rows.append(
                Row(
                    f"durable ingest, 1,000-row batches of 2 columns, {writers} at a time",
                    "the same node in memory",
                    durable / memory,
                    0.5,
                    figures=f"{durable:,.0f} against {memory:,.0f} rows a second",
                )
            )
    return rows


def _posting_script(folder: Path) -> Path:
    body = json.dumps({"samples": blobs(np.random.default_rng(0), BATCH_ROWS, 2).tolist()})
    script = folder / "post.lua"
    script.write_text(f'wrk.method = "POST"\nwrk.body = [==[{body}]==]\n')
    return script
