"""Twelve real nodes at the defaults, beside KDEpy on their pooled rows.

DKDE_TEST_DATA names the folder that holds beijing_air_12sites.csv, and each node gets one station's
PM2.5 and O3. Every figure is the KL from the exact KDE of all the rows at the same bandwidth.
"""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.data_folder import data_folder
from benchmarks.kdepy_peer import fft_pdf
from benchmarks.measuring import Row
from benchmarks.nodes import local_cluster
from dkde_node._density.kernels.sets import Floats
from tests.support.nodes import NodeProcess, settled

CYCLE_S = 1.0  # the one setting that is not the default, so that a busy machine keeps pace
GRID_STEPS = 512  # the most that /grid gives in two columns
FFT_STEPS = 1024
_REACH = 6  # standard deviations of the bandwidth, past which a row adds nothing


def run() -> list[Row]:
    folder = data_folder()
    if not folder:
        return []
    stations = _stations(folder / "beijing_air_12sites.csv")
    rows = np.concatenate(stations)
    with local_cluster() as cluster:
        nodes = cluster.start_many(len(stations), "--cycle", CYCLE_S)
        for node, station in zip(nodes, stations, strict=True):
            node.push(station)
        settled(nodes, len(rows), timeout_s=300)
        return [_row(nodes, rows, bandwidth) for bandwidth in ("auto", "scott")]


def _stations(path: Path) -> list[Floats]:
    stations = defaultdict(list)
    with path.open() as file:
        for record in csv.DictReader(file):
            cells = record["PM2.5"], record["O3"]
            if not {"", "NA"} & set(cells):
                stations[record["station"]].append(cells)
    return [np.array(cells, dtype=float) for cells in stations.values()]


def _row(nodes: list[NodeProcess], rows: Floats, bandwidth: str) -> Row:
    ours = []
    for node in nodes:
        matrix, axes, served = _served(node, rows, bandwidth)
        exact = _exact(rows, matrix, axes)
        ours.append(_kl(exact, served))
    peers = _kl(exact, _by_fft(rows, matrix, axes))
    widths = ", ".join(f"{width:.1f}" for width in np.sqrt(np.diag(matrix)))
    return Row(
        f"KL of the worst of {len(nodes)} nodes, bandwidth {bandwidth}",
        f"KDEpy FFT on the pooled rows ({FFT_STEPS:,} steps a column)",
        max(ours) / peers,
        accuracy=f"the best node {min(ours):.1e}; widths {widths}",
        figures=f"{max(ours):.1e} against {peers:.1e}",
        lower_is_better=True,
    )


def _served(node: NodeProcess, rows: Floats, bandwidth: str) -> tuple[Floats, Floats, Floats]:
    """A node's bandwidth matrix, and the axes and density of its grid, all from one round."""
    while True:
        mixture = node.query("/mixture", bandwidth=bandwidth)
        matrix = np.array(mixture["bandwidth"])
        margin = _REACH * np.sqrt(np.diag(matrix))
        corners = rows.min(axis=0) - margin, rows.max(axis=0) + margin
        lower, upper = (",".join(map(str, corner)) for corner in corners)
        grid = node.query("/grid", bandwidth=bandwidth, size=GRID_STEPS, lower=lower, upper=upper)
        if grid["round"] == mixture["round"]:
            return matrix, np.array(grid["axes"]), np.array(grid["pdf"])


def _by_fft(rows: Floats, matrix: Floats, axes: Floats) -> Floats:
    """KDEpy's grid ends near the rows. A 0 beyond it would swamp the KL, so that is raised."""
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return np.maximum(fft_pdf(rows, matrix, FFT_STEPS)(points), np.finfo(float).eps)


def _exact(rows: Floats, matrix: Floats, axes: Floats) -> Floats:
    """The KDE on the grid, up to a factor: each row's kernel is added to the cells near it."""
    precision, reach = np.linalg.inv(matrix), _REACH * np.sqrt(np.diag(matrix))
    density = np.zeros((GRID_STEPS, GRID_STEPS))
    for row, count in zip(*np.unique(rows, axis=0, return_counts=True), strict=True):
        across, down = (
            slice(*np.searchsorted(axis, [centre - width, centre + width]))
            for axis, centre, width in zip(axes, row, reach, strict=True)
        )
        x, y = axes[0][across, None] - row[0], axes[1][down] - row[1]
        squares = precision[0, 0] * x**2 + 2 * precision[0, 1] * x * y + precision[1, 1] * y**2
        density[across, down] += count * np.exp(-squares / 2)
    return density


def _kl(exact: Floats, estimate: Floats) -> float:
    p, q = exact / exact.sum(), np.maximum(estimate / estimate.sum(), 1e-300)
    return float(np.sum(p[p > 0] * np.log(p[p > 0] / q[p > 0])))
