"""KDEpy, the strongest peer for densities, as a function of points."""

from collections.abc import Callable

import numpy as np
from KDEpy import FFTKDE
from scipy.interpolate import RegularGridInterpolator

from dkde_node._density.kernels.sets import Floats

Pdf = Callable[[Floats], Floats]


def fft_pdf(rows: Floats, matrix: Floats, steps: int) -> Pdf:
    """KDEpy takes one width, so the rows are mapped to where the matrix is the identity."""
    whitening = np.linalg.inv(np.linalg.cholesky(matrix))
    pdf, scale = round_fft_pdf(rows @ whitening.T, 1.0, steps), np.linalg.det(whitening)
    return lambda points: scale * pdf(points @ whitening.T)


def round_fft_pdf(rows: Floats, width: float, steps: int) -> Pdf:
    """KDEpy's grid at one width for all columns, and linear interpolation between its points."""
    columns = rows.shape[1]
    grid, density = FFTKDE(bw=width).fit(rows).evaluate((steps,) * columns)
    axes = np.linspace(grid.min(axis=0), grid.max(axis=0), steps).reshape(steps, columns).T
    values = density.reshape((steps,) * columns)
    return RegularGridInterpolator(tuple(axes), values, bounds_error=False, fill_value=0)
