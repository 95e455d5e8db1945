"""A table with flags, codes and zeros through real nodes, beside numpy on the pooled rows."""

import os
import subprocess
import sys

import numpy as np

from benchmarks.measuring import Row, duration
from benchmarks.nodes import local_cluster
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.wire.v2_kernels import pack_series
from tests.support import mixed_table
from tests.support.mixed_table import NAMES, weather
from tests.support.nodes import NodeProcess, settled
from tests.support.releases import RELEASES, environment

TAILS = [0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999]
_TIMING = """
import sys, time, timeit, numpy, dkde_node
rows = numpy.frombuffer(sys.stdin.buffer.read()).reshape(-1, 8)
work = lambda: dkde_node.Mixture.from_samples(rows)
print(min(timeit.repeat(work, timer=time.process_time, number=1, repeat=9)))
"""


class _Asker:
    def __init__(self, node: NodeProcess, stream: str) -> None:
        self._node, self._path = node, f"/v1/streams/{stream}"

    def get(self, path: str, **parameters: object) -> dict:
        return self._node.get(self._path + path, **parameters)

    def post(self, path: str, body: dict) -> dict:
        return self._node.ok("POST", self._path + path, body)


def run() -> list[Row]:
    found = []
    with local_cluster() as cluster:
        nodes = cluster.start_many(4, "--cycle", 0.25)
        for count in (8760, 876_000):
            rows, stream = weather(np.random.default_rng(2027), count), f"rows{count}"
            for at, own in enumerate(np.array_split(rows, 12)):
                nodes[at % 4].push(own, stream, columns=NAMES)
                nodes[at % 4].push(own[:, 7], f"{stream}.load")
            settled(nodes, count, stream, timeout_s=120)
            settled(nodes, count, f"{stream}.load", timeout_s=120)
            found += _accuracy(nodes[1], stream, rows)
    return found + _costs()


def _accuracy(node: NodeProcess, stream: str, rows: Floats) -> list[Row]:
    ask, size = _Asker(node, stream), f"{len(rows):,} rows"
    cdfs = np.array(list(mixed_table.cdf_errors(ask, rows, NAMES)))
    boxes = np.array(list(mixed_table.box_errors(ask, rows, np.random.default_rng(0))))
    given = np.array(list(mixed_table.given_errors(ask, rows, NAMES)))
    truth = np.quantile(rows[:, 7], TAILS)
    inside, alone = (
        np.abs(node.query("/quantiles", name, q=TAILS, **column)["values"] / truth - 1).mean()
        for name, column in ((stream, {"column": "load"}), (f"{stream}.load", {}))
    )
    return [
        _errors(f"worst cdf of a column, {size}", cdfs, 0.003),
        _errors(f"worst box over two columns, {size}", boxes, 0.03),
        _errors(f"worst quantile given a common code, {size}", given[given[:, 1] > 0.05, 0], 0.03),
        _errors(f"worst quantile given a code of 1%, {size}", given[given[:, 1] <= 0.05, 0], 0.03),
        Row(
            f"error of a column's quantiles, {size}",
            "a stream of that column",
            inside / alone,
            figures=f"{inside:.3%} against {alone:.3%}",
            lower_is_better=True,
        ),
    ]


def _errors(work: str, errors: Floats, most: float) -> Row:
    over = f"{np.count_nonzero(errors > most)} of {len(errors)} are over"
    figures = f"worst {errors.max():.4f}, median {np.median(errors):.4f}; {over}"
    return Row(work, f"an error of {most}", errors.max() / most, 1, "", figures, True)


def _costs() -> list[Row]:
    """The joint kernels alone are of the same table, with its repeated values jittered."""
    rng, columns = np.random.default_rng(0), tuple(map(Column, NAMES))
    rows = weather(rng, 100_000)
    jittered = rows + rng.normal(0, 1e-3, rows.shape)

    def size_bytes(summary: Summary) -> int:
        sent = Summaries.of({None: summary}).reduced(128, columns=columns)
        return sum(
            map(len, pack_series(sent if summary.margins else sent.bare, Definition(columns)).blobs)
        )

    ours = size_bytes(Summary.of_rows(columns, rows, None, 256))
    plain = size_bytes(Summary.of_rows(columns, jittered, None, 256).joint)
    ours_s, release_s = (_summarising_s(rows, env) for env in ({}, environment(RELEASES[-1])))
    sizes, times = (
        f"{ours:,} against {plain:,}",
        f"{duration(ours_s)} against {duration(release_s)}",
    )
    return [
        Row("bytes of 8 columns", "joint kernels alone", ours / plain, 1.7, "", sizes, True),
        Row("time to summarise 8 columns", RELEASES[-1], ours_s / release_s, 2, "", times, True),
    ]


def _summarising_s(rows: Floats, env: dict[str, str]) -> float:
    command, data = [sys.executable, "-c", _TIMING], rows.tobytes()
    return float(subprocess.check_output(command, input=data, env=os.environ | env))
