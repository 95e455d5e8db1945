"""The pdf at 5,000 points from 100,000 rows, beside other estimators of the same KDE.

The rows are whitened, so that Scott's bandwidth is one number, which every peer accepts. An error
is the mean relative difference from the exact sum, at fresh draws. Only the row "at the default
bandwidth" lets the project choose; KDEpy is then given the same matrix.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from datasketches import GaussianKernel, density_sketch
from scipy.stats import gaussian_kde, multivariate_normal
from sklearn.neighbors import KernelDensity

from benchmarks.kdepy_peer import Pdf, fft_pdf, round_fft_pdf
from benchmarks.measuring import Row, Work, duration, growth_rows, seconds, speed_row
from dkde_node import Mixture
from dkde_node._density.kernels.sets import Floats
from tests.support.shapes import blobs

ROWS, POINTS = 100_000, 5_000
CHECKED = 250  # points; a peer that would take many seconds is timed on these alone, and scaled
SKETCHED = 10_000  # rows; likewise for the density sketch, whose kernel runs in Python
GRID_SIZES = {1: 1024, 2: 256, 6: 10}  # KDEpy's, along each column

Fit = Callable[[Floats, float], Pdf]  # from the rows and a bandwidth


def run() -> list[Row]:
    rng = np.random.default_rng(0)
    clusters = {d: _whitened(blobs(rng, ROWS + POINTS, d)) for d in GRID_SIZES}
    one_bell = _whitened(rng.normal(size=(ROWS + POINTS, 2)))
    rows, points = clusters[2]
    base = _query(rows, points, 256)
    many_points = _query(rows, np.tile(points, (10, 1)), 256)
    return [
        *_beside_scipy("four clusters", rows, points, {256: 500}),
        *_beside_scipy("one Gaussian", *one_bell, {256: None, 512: 500, 1024: None}),
        *(row for data in clusters.values() for row in _beside_others(*data)),
        _at_the_defaults(rows, points),
        *growth_rows("evaluate 50,000 points, 2-D", many_points, "5,000 points", base),
        *growth_rows("evaluate 2,560 kernels, 2-D", _query(rows, points, 2560), "256", base),
    ]


def _whitened(draws: Floats) -> tuple[Floats, Floats]:
    factor = np.linalg.cholesky(np.atleast_2d(np.cov(draws[:ROWS].T)))
    white = draws @ np.linalg.inv(factor).T
    return white[:ROWS], white[ROWS:]


def _scott(rows: Floats) -> float:
    return float(ROWS ** (-1 / (rows.shape[1] + 4)))


def _ours(rows: Floats, width: float, kernels: int = 256) -> Pdf:
    return Mixture.from_samples(rows, kernels).smooth(np.eye(rows.shape[1]) * width**2).pdf


def _query(rows: Floats, points: Floats, kernels: int) -> Work:
    pdf = _ours(rows, _scott(rows), kernels)
    return lambda: pdf(points)


def _tree(rows: Floats, width: float) -> Pdf:
    model = KernelDensity(bandwidth=width, rtol=0.01).fit(rows)
    return lambda points: np.exp(model.score_samples(points))


def _fft(rows: Floats, width: float) -> Pdf:
    return round_fft_pdf(rows, width, GRID_SIZES[rows.shape[1]])


def _sketch(rows: Floats, width: float) -> Pdf:
    sketch = density_sketch(32, rows.shape[1], GaussianKernel(width))
    for row in rows.tolist():
        sketch.update(row)
    height = (2 * np.pi * width**2) ** (-rows.shape[1] / 2)
    return lambda points: height * np.array([sketch.get_estimate(p) for p in points.tolist()])


def _error(estimates: Floats, exact: Floats) -> float:
    return float(np.abs(estimates / exact[: len(estimates)] - 1).mean())


def _beside_scipy(
    name: str, rows: Floats, points: Floats, targets: dict[int, float | None]
) -> list[Row]:
    answers: list[Floats] = []
    peer = gaussian_kde(rows.T)
    peers_s = seconds(lambda: answers.append(peer(points.T)))
    table = []
    for kernels, target in targets.items():
        error = _error(_ours(rows, _scott(rows), kernels)(points), answers[0])
        work = f"pdf at 5,000 points from 100,000 rows in {kernels} kernels, 2-D, {name}"
        ours_s = seconds(_query(rows, points, kernels))
        accuracy = f"mean error {error:.2%}"
        table.append(speed_row(work, "scipy gaussian_kde", ours_s, peers_s, target, accuracy))
        if target:
            table.append(Row("its mean error", "1%", error / 0.01, 1, lower_is_better=True))
    return table


@dataclass(frozen=True)
class _Trial:
    fit_s: float
    query_s: float
    error: float

    @classmethod
    def of(cls, fit: Fit, rows: Floats, points: Floats, exact: Floats) -> "_Trial":
        fitted: list[Pdf] = []
        fit_s = seconds(lambda: fitted.append(fit(rows, _scott(rows))), 0.1) * ROWS / len(rows)
        query_s = seconds(lambda: fitted[0](points), 0.1) * POINTS / len(points)
        return cls(fit_s, query_s, _error(fitted[0](points[:CHECKED]), exact))

    def __str__(self) -> str:
        return f"{duration(self.fit_s)} + {duration(self.query_s)}"


def _beside_others(rows: Floats, points: Floats) -> list[Row]:
    columns, few = rows.shape[1], points[:CHECKED]
    exact = gaussian_kde(rows.T)(few.T)
    ours = _Trial.of(_ours, rows, points, exact)
    peers = {
        "scikit-learn KernelDensity (rtol 0.01)": _Trial.of(_tree, rows, few, exact),
        f"KDEpy FFT ({GRID_SIZES[columns]} steps a column)": _Trial.of(_fft, rows, points, exact),
        "DataSketches density sketch (k = 32)": _Trial.of(_sketch, rows[:SKETCHED], few, exact),
    }
    work = f"fit 100,000 rows + pdf at 5,000 points, {columns}-D"
    return [_row(work, name, ours, peer) for name, peer in peers.items()]


def _at_the_defaults(rows: Floats, points: Floats) -> Row:
    """The project's time includes choosing the bandwidth, and KDEpy's does not."""
    data = Mixture.from_samples(rows)
    matrix = data.smooth().covariances[0] - data.covariances[0]
    steps, kernel = GRID_SIZES[2], multivariate_normal(cov=matrix)
    exact = np.array([kernel.pdf(rows - point).mean() for point in points[:CHECKED]])
    ours = _Trial.of(lambda x, _: Mixture.from_samples(x).smooth().pdf, rows, points, exact)
    peer = _Trial.of(lambda x, _: fft_pdf(x, matrix, steps), rows, points, exact)
    work = "fit 100,000 rows + pdf at 5,000 points, 2-D, at the default bandwidth"
    return _row(work, f"KDEpy FFT ({steps} steps a column)", ours, peer)


def _row(work: str, name: str, ours: _Trial, peer: _Trial) -> Row:
    return Row(
        work,
        name,
        (peer.fit_s + peer.query_s) / (ours.fit_s + ours.query_s),
        accuracy=f"mean error {ours.error:.2%} against {peer.error:.2%}",
        figures=f"{ours} against {peer}",
    )
