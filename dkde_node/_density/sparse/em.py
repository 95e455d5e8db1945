"""Fit a Gaussian mixture to rows by expectation-maximisation, from a given start."""

import numpy as np

from dkde_node._density.kernels.sets import Floats, Kernels


def em_step(model: Kernels, rows: Floats, floor: Floats) -> Kernels:
    """One step. The (d, d) `floor` is added to every covariance, so that none can collapse.

    A kernel that is left with no share of any row is dropped.
    """
    factors = np.linalg.cholesky(model.covariances)
    offsets = rows.T.copy() - model.means[:, :, None]  # (kernels, columns, rows)
    white = np.linalg.inv(factors) @ offsets
    heights = np.log(model.weights) - np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
    scores = heights[:, None] - np.einsum("kcn,kcn->kn", white, white) / 2
    scores -= scores.max(axis=0)
    # The smallest shares are cut, since a trace of a wild reading would stretch a covariance.
    shares = np.exp(np.maximum(scores, -30)) * (scores > -30)
    shares /= shares.sum(axis=0)
    totals = shares.sum(axis=1)
    alive = totals > 0
    shares, offsets = shares[alive] / totals[alive, None], offsets[alive]
    shifts = offsets @ shares[:, :, None]
    offsets -= shifts
    spreads = (offsets * shares[:, None]) @ offsets.mT
    spreads *= 1 + 1e-12 * np.eye(model.columns)  # rounding must not outweigh a small floor
    means = model.means[alive] + shifts[:, :, 0]
    return Kernels(totals[alive] / len(rows), means, (spreads + spreads.mT) / 2 + floor)
