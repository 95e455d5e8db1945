"""Density estimation as a regression: which mix of kernels matches a known density at the sites?

Every site is both a row of the regression and the centre of a candidate kernel. Rows are scaled
by the root of their weight, so a site of weight 3 acts as three equal rows. Candidates have
height 1 and the target is divided by their true height, which leaves the best weights as they
are and makes every threshold independent of the columns' units.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.sets import Floats

# exp() is many times slower where it underflows, and so are products of such values.
_FARTHEST = 300.0


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """(points, centres), from differences, since |a|² − 2ab + |b|² cancels far from the origin."""
    total = np.zeros((len(points), len(centres)))
    gaps = np.empty_like(total)
    with np.errstate(over="ignore"):
        for left, right in zip(points.T.copy(), centres.T.copy(), strict=True):
            np.subtract(left[:, None], right, out=gaps)
            total += np.square(gaps, out=gaps)
    return total


def bells(points: Floats, centres: Floats) -> Floats:
    """Gaussians of width 1 and height 1, as (points, centres)."""
    values = squared_distances(points, centres)
    np.minimum(values, _FARTHEST, out=values)
    values *= -0.5
    return np.exp(values, out=values)


@dataclass(frozen=True, slots=True, eq=False)
class Regression:
    design: Floats  # (sites, candidates)
    target: Floats  # (sites,)

    @classmethod
    def at_sites(cls, sites: Floats, weights: Floats, log_density: Floats) -> Regression:
        """Sites and density are both measured in kernel widths."""
        roots = np.sqrt(weights / weights.mean())
        design = bells(sites, sites)
        design *= roots[:, None]
        log_height = -sites.shape[1] / 2 * np.log(2 * np.pi)
        # Far past 1 the target is out of any mix's reach; the cap keeps its square finite.
        return cls(design, roots * np.exp(np.minimum(log_density - log_height, 100)))
