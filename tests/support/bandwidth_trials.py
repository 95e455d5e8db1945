"""The automatic bandwidth on gossiped mixtures, beside peers that see the pooled rows.

The tests and `benchmarks/bandwidth.py` run the same trials.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.stats import gaussian_kde, mannwhitneyu

from dkde_node._density.bandwidth import choose_bandwidth
from dkde_node._density.kernels.evaluation import Evaluator
from tests.support import marron_wand
from tests.support.gossiped import gossiped

SAMPLES = 5000
HELD_OUT = {
    "Beijing, 2 columns": ("beijing_air_12sites.csv", ["PM2.5", "O3"]),
    "Beijing, 4 columns": ("beijing_air_12sites.csv", ["PM2.5", "O3", "NO2", "TEMP"]),
    "quakes, position": ("quakes.csv", ["lat", "long"]),
    "quakes, position and depth": ("quakes.csv", ["lat", "long", "depth"]),
}


def smoothed_logpdf(kernels, matrix, points):
    points = np.asarray(points, dtype=float).reshape(len(points), -1)
    return Evaluator(kernels.scaled(1 / kernels.weight).widened(matrix)).logpdf(points)


def gossiped_logpdf(rows, points):
    """What one of 8 nodes answers at the points, with the automatic bandwidth."""
    kernels = gossiped(rows)[0]
    return smoothed_logpdf(kernels, choose_bandwidth(kernels, len(rows)).matrix, points)


def squared_errors(seeds):
    """By rule, the integrated squared errors: a row for each seed, a column for each density.

    On a single draw even the bandwidth that is best on average can lose to Scott's by luck.
    """
    generators = map(np.random.default_rng, seeds)
    trials = [_squared_errors(name, rng) for rng in generators for name in marron_wand.COMPONENTS]
    return {rule: np.reshape([t[rule] for t in trials], (len(seeds), -1)) for rule in trials[0]}


def held_out_likelihoods(data_dir, name, most_points=None):
    """Ours and scipy's mean log density of a random half of the rows, fitted to the other half."""
    file, columns = HELD_OUT[name]
    rows = np.random.default_rng(0).permutation(_read(data_dir / file, columns))
    fitted, points = rows[::2], rows[1::2][:most_points]
    return gossiped_logpdf(fitted, points).mean(), gaussian_kde(fitted.T).logpdf(points.T).mean()


def thyroid_aucs(data_dir):
    """Ours and scipy's ROC AUC on the odd rows, by the density of the normal even rows."""
    table = _read(data_dir / "odds_thyroid.csv")
    even, odd = table[::2], table[1::2]
    normal, points, anomalous = even[even[:, -1] == 0, :-1], odd[:, :-1], odd[:, -1] == 1
    scores = gossiped_logpdf(normal, points), gaussian_kde(normal.T).logpdf(points.T)
    pairs = anomalous.sum() * (~anomalous).sum()
    return [mannwhitneyu(score[~anomalous], score[anomalous]).statistic / pairs for score in scores]


def ripley_errors(data_dir):
    """Ours and scipy's share of wrong labels on Ripley's test set, with one density a class."""
    train, test = _read(data_dir / "synth_tr.csv"), _read(data_dir / "synth_te.csv")
    classes, points = [train[train[:, 2] == label, :2] for label in (0, 1)], test[:, :2]
    ours = [gossiped_logpdf(rows, points) for rows in classes]
    scipys = [gaussian_kde(rows.T).logpdf(points.T) for rows in classes]
    return [np.mean(np.argmax(scores, axis=0) != test[:, 2]) for scores in (ours, scipys)]


def _squared_errors(name, rng):
    from KDEpy.bw_selection import improved_sheather_jones

    rows, truth = marron_wand.draw(name, SAMPLES, rng), marron_wand.true_density(name)

    def pooled(width):
        return marron_wand.squared_error(marron_wand.pooled_density(rows, width), truth)

    return {
        "auto": marron_wand.squared_error(np.exp(gossiped_logpdf(rows, marron_wand.GRID)), truth),
        "isj": pooled(improved_sheather_jones(rows)),
        "scott": pooled(np.sqrt(gaussian_kde(rows.T).covariance[0, 0])),
        "best": minimize_scalar(pooled, bounds=(0.01, 0.5), options={"xatol": 1e-3}).fun,
    }


def _read(path, columns=None):
    """The complete rows of the columns."""
    table = np.genfromtxt(path, delimiter=",", names=True, usecols=columns, deletechars="")
    rows = np.column_stack([table[name] for name in table.dtype.names])
    return rows[np.isfinite(rows).all(axis=1)]
