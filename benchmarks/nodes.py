"""Real nodes at the default pace, for the benchmarks of the daemon."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dkde_node._density.kernels.sets import Floats
from tests.support.nodes import Cluster, NodeProcess
from tests.support.shapes import blobs

CYCLE_S, ROUND_CYCLES = 0.25, 20
DEFAULT_PACE = ("--cycle", CYCLE_S)


@contextmanager
def local_cluster() -> Iterator[Cluster]:
    """Data directories go beside the checkout, since /tmp may be in memory."""
    beside = TemporaryDirectory(prefix=".bench-", dir=Path(__file__).parent)
    with beside as folder, Cluster(Path(folder)) as cluster:
        yield cluster


def feed(nodes: list[NodeProcess], rows_each: int) -> Floats:
    """Two columns, dealt in order of the first, so that no two nodes look alike."""
    rows = blobs(np.random.default_rng(0), rows_each * len(nodes), 2)
    rows = rows[rows[:, 0].argsort()]
    for node, share in zip(nodes, np.split(rows, len(nodes)), strict=True):
        node.push(share)
    return rows
