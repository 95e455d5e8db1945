"""A bandwidth for each kernel, in the size and shape of the component that it belongs to.

A kernel gives up the share h of its own shape and place for those of its component, as in the
kernel shrinkage of West (1993). So smoothing does not spread the data out: h = 0 leaves the kernel
as it is, and h = 1 gives the fitted mixture. `docs/bandwidth.md` has the method, and
`python -m benchmarks.adaptive` measures it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.bandwidth.choosing import Bandwidth
from dkde_node._density.bandwidth.components import Fit, fits_to
from dkde_node._density.bandwidth.values import SAME_VALUE, places_of, weighted_quantile
from dkde_node._density.columns.seams import unrolled
from dkde_node._density.columns.units import wrapped
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._model.definition import Column

FEWEST_ROWS = 30  # fewer have no local shape to find
FITTED_KERNELS = 256  # the fit's time grows with this; its answer hardly changes
# h is at least this, however many rows there are, since merged kernels do not get finer.
LEAST_SHARE = 0.01
# h for a component that explains all kernels alone. It falls with the square of its part of them.
TRUST = 0.6
# For each (a, b), a component of n rows has a halo of a·√n rows and b times its covariance.
HALOS = ((0.3, 3.0), (0.04, 25.0))
# Of the common bandwidth, the least width of any kernel, and of one on a repeated value.
NARROWEST, NARROWEST_REPEATED = 0.01, 0.3
# Kernels this many common bandwidths from the centre keep that one: they would cost the digits.
FARTHEST = 1e8


@dataclass(frozen=True)
class Adapted:
    """What smoothing made of some kernels."""

    data: Kernels  # as they were
    kernels: Kernels  # one for each of those, in their order, and then the halos
    bandwidths: Floats  # (k, d, d): what each of those got
    homes: Kernels  # each one's component: its rows, its mean less the kernel's, and its covariance

    def marginal(self, columns: Sequence[int]) -> Adapted:
        keep = list(columns)
        bandwidths = self.bandwidths[:, keep][:, :, keep]
        data, kernels, homes = (own.marginal(keep) for own in (self.data, self.kernels, self.homes))
        return Adapted(data, kernels, bandwidths, homes)

    def widened(self, matrix: Floats) -> Adapted:
        return Adapted(
            self.data, self.kernels.widened(matrix), self.bandwidths + matrix, self.homes
        )

    @property
    def widths(self) -> Floats:
        """For each column, the standard deviation of the median row's bandwidth."""
        weights, variances = self.data.weights, self.bandwidths.diagonal(axis1=1, axis2=2).T
        return np.sqrt([weighted_quantile(column, weights, 0.5) for column in variances])


def adapt(kernels: Kernels, size: float, common: Bandwidth, columns: Sequence[Column]) -> Adapted:
    """Smooth kernels that stand for `size` rows, for which `auto` has chosen `common`."""
    bandwidths = np.repeat(common.matrix[None], len(kernels), axis=0)
    homes = Kernels(np.full(len(kernels), np.inf), np.zeros(kernels.means.shape), bandwidths.copy())
    scales = np.sqrt(np.diag(common.matrix))
    units = np.outer(scales, scales)
    flat = unrolled(kernels, columns).means
    centre = np.array([weighted_quantile(values, kernels.weights, 0.5) for values in flat.T])
    spreads = np.sqrt(np.abs(kernels.covariances.diagonal(axis1=1, axis2=2)))
    near = np.lexsort([kernels.weights, *spreads.T, *flat.T])  # so that their order has no say
    near = near[((np.abs(flat - centre) + spreads) / scales).max(axis=1)[near] <= FARTHEST]
    rows = kernels.weights[near] * (size / kernels.weight)
    if rows.sum() < FEWEST_ROWS - 1e-6:
        return Adapted(kernels, kernels.widened(common.matrix), bandwidths, homes)

    standard = Kernels(rows, (flat[near] - centre) / scales, kernels.covariances[near] / units)
    repeated = _on_repeated_values(flat[near], spreads[near], rows)
    floors = np.maximum(np.array(common.floors) / scales, NARROWEST)
    few = reduce_kernels(standard, FITTED_KERNELS)
    fits = fits_to(few, common.matrix / units, np.diag(floors**2))
    kept, moves, added = _blend(fits, standard)
    own = standard.covariances * kept[:, None, None]
    added += standard.covariances / kernels.columns**2  # hides the spacing of merged kernels
    added += _shortfall(own + added, np.maximum(floors, NARROWEST_REPEATED * repeated))

    means, covariances = kernels.means.copy(), kernels.covariances + bandwidths
    means[near] += moves * scales
    bandwidths[near], covariances[near] = added * units, (own + added) * units
    best = max(fits, key=lambda fit: fit.say)
    home = best.components.taken(best.shares(standard).argmax(axis=0))
    homes.weights[near], homes.covariances[near] = home.weights, home.covariances * units
    homes.means[near] = (home.means - standard.means) * scales
    halos = _halos(best.components, floors)
    every = Kernels(
        np.concatenate([kernels.weights * (1 - halos.weight / size), halos.weights]),
        wrapped(columns, np.concatenate([means, centre + halos.means * scales])),
        np.concatenate([covariances, halos.covariances * units]),
    )
    every.weights[len(kernels) :] *= kernels.weight / size
    return Adapted(kernels, every, bandwidths, homes)


def _blend(fits: list[Fit], kernels: Kernels) -> tuple[Floats, Floats, Floats]:
    """The part of each kernel's covariance that stays, how its mean moves, and its bandwidth."""
    d = kernels.columns
    kept, moves = np.zeros(len(kernels)), np.zeros(kernels.means.shape)
    added = np.zeros(kernels.covariances.shape)
    for fit in fits:
        model, shares = fit.components, fit.shares(kernels)
        rows = np.maximum(model.weights, 1)[:, None]
        # Scott's rate for the component's rows, and less for a kernel that knows its own shape.
        h = rows ** (-2 / (d + 4)) / (1 + kernels.weights / d)
        h = np.minimum(h + LEAST_SHARE + TRUST * shares.mean(axis=1, keepdims=True) ** 2, 1)
        shares, stays = shares * fit.say, np.sqrt(1 - h)
        kept += (shares * stays).sum(axis=0)
        pulls = shares * (1 - stays)
        moves += pulls.T @ model.means - pulls.sum(axis=0)[:, None] * kernels.means
        doubt = 1 + 2 * d / (rows + 1)  # fresh rows lie wider than those that were fitted
        added += np.tensordot((shares * h * doubt).T, model.covariances, axes=1)
    return kept**2, moves, added


def _halos(components: Kernels, floors: Floats) -> Kernels:
    """Light, wide kernels for the fresh rows that land where no row has yet. Weighed in rows."""
    floor, rows = np.diag(floors**2), components.weights
    return Kernels.union(
        [
            Kernels(
                share * np.sqrt(rows * np.minimum(rows, 1)),
                components.means,
                variances * (components.covariances - floor) + floor,
            )
            for share, variances in HALOS
        ]
    )


def _on_repeated_values(means: Floats, spreads: Floats, rows: Floats) -> Floats:
    """By kernel and column, 1 where all its rows have one value, which more than one row has."""
    repeated = np.zeros(means.shape)
    for at, values in enumerate(means.T):
        exact, places = spreads[:, at] <= SAME_VALUE * np.abs(values), places_of(values)
        repeated[:, at] = exact & (np.bincount(places, rows * exact)[places] > 1.6)
    return repeated


def _shortfall(covariances: Floats, floors: Floats) -> Floats:
    """What each covariance lacks of its floors, in just the directions in which it is narrower."""
    units = floors[:, :, None] * floors[:, None, :]
    ratios, axes = np.linalg.eigh(covariances / units)
    lacking = (axes * np.clip(1 - ratios, 0, 1)[:, None]) @ axes.transpose(0, 2, 1)
    return np.asarray((lacking + lacking.transpose(0, 2, 1)) / 2 * units)
