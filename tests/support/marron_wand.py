"""The first ten normal mixtures of Marron and Wand (1992), and errors against them."""

import numpy as np
from scipy.signal import fftconvolve
from scipy.stats import norm

# Each component is (weight, mean, standard deviation).
COMPONENTS = {
    "Gaussian": [(1, 0, 1)],
    "skewed unimodal": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    "strongly skewed": [(1 / 8, 3 * ((2 / 3) ** i - 1), (2 / 3) ** i) for i in range(8)],
    "kurtotic unimodal": [(2 / 3, 0, 1), (1 / 3, 0, 1 / 10)],
    "outlier": [(1 / 10, 0, 1), (9 / 10, 0, 1 / 10)],
    "bimodal": [(1 / 2, -1, 2 / 3), (1 / 2, 1, 2 / 3)],
    "separated bimodal": [(1 / 2, -3 / 2, 1 / 2), (1 / 2, 3 / 2, 1 / 2)],
    "skewed bimodal": [(3 / 4, 0, 1), (1 / 4, 3 / 2, 1 / 3)],
    "trimodal": [(9 / 20, -6 / 5, 3 / 5), (9 / 20, 6 / 5, 3 / 5), (1 / 10, 0, 1 / 4)],
    "claw": [(1 / 2, 0, 1)] + [(1 / 10, i / 2 - 1, 1 / 10) for i in range(5)],
}
GRID, STEP = np.linspace(-6, 6, 6001, retstep=True)  # the narrowest bandwidth tried is about 0.01


def draw(name, count, rng):
    weights, means, widths = np.array(COMPONENTS[name], dtype=float).T
    chosen = rng.choice(len(weights), count, p=weights)
    return rng.normal(means[chosen], widths[chosen])[:, None]


def true_density(name):
    return sum(weight * norm.pdf(GRID, mean, width) for weight, mean, width in COMPONENTS[name])


def pooled_density(rows, width):
    """The ordinary kernel estimate on the grid, from the rows binned to it."""
    counts = np.bincount(np.rint((rows[:, 0] - GRID[0]) / STEP).astype(int), minlength=len(GRID))
    return fftconvolve(counts / len(rows), norm.pdf(GRID, scale=width), mode="same")


def squared_error(estimate, truth):
    return np.trapezoid((estimate - truth) ** 2, GRID)
