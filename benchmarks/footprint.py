"""The resident memory of an idle node, beside a process that only imports aiohttp and numpy."""

import json
import subprocess
import sys

import numpy as np
import psutil

from benchmarks.measuring import Row
from benchmarks.nodes import DEFAULT_PACE, local_cluster
from tests.support.nodes import NodeProcess, settled
from tests.support.shapes import blobs

BATCH_ROWS = 10_000
PEER = "a process that imports aiohttp and numpy"


def run() -> list[Row]:
    peer_mb = _peer_megabytes()
    batch = json.dumps({"samples": blobs(np.random.default_rng(0), BATCH_ROWS, 2).tolist()})
    with local_cluster() as cluster:
        nodes = cluster.start_many(2, *DEFAULT_PACE)
        node, rows, sizes = nodes[0], 0, {}
        for name, goal in (("1e4", 10**4), ("1e8", 10**8)):
            while rows < goal:
                rows += node.ok("POST", "/v1/streams/default/samples", batch.encode())["accepted"]
            settled(nodes, rows)
            sizes[f"after {name} rows"] = _megabytes(node.process.pid)
        _ask_everything(node)
        sizes["after queries and a scrape too"] = _megabytes(node.process.pid)
    small, large, _ = sizes.values()
    return [
        *(
            _row(f"memory of an idle node, {when}", PEER, size, peer_mb, 2)
            for when, size in sizes.items()
        ),
        _row("memory after 1e8 rows", "after 1e4", large, small, 1.1),
    ]


def _row(work: str, peer: str, ours_mb: float, peer_mb: float, target: float) -> Row:
    figures = f"{ours_mb:.0f} MB against {peer_mb:.0f} MB"
    return Row(work, peer, ours_mb / peer_mb, target, figures=figures, lower_is_better=True)


def _megabytes(pid: int) -> float:
    return float(psutil.Process(pid).memory_info().rss / 1e6)


def _peer_megabytes() -> float:
    command = [sys.executable, "-c", "import aiohttp, numpy; print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
        peer.stdout.readline()
        size = _megabytes(peer.pid)
        peer.communicate(b"\n")
    return size


def _ask_everything(node: NodeProcess) -> None:
    node.query("/pdf", at="0,0")
    node.query("/quantiles", column="x1")
    node.query("/grid")
    node.query("/drift")
    node.ok("POST", "/v1/streams/default/score", {"points": [[0, 0]]})
    assert node.request("GET", "/metrics").status == 200
