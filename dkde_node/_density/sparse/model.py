"""A sparse estimate: a few Gaussians on rows of the data, all with the same width in a column."""

from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.sparse.regression import squared_distances

_FARTHEST = 1e300  # squared widths; any point keeps a finite log density


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    weights: Floats  # (k,), positive, with sum 1
    centres: Floats  # (k, d)
    widths: Floats  # (d,), standard deviations

    def __len__(self) -> int:
        return len(self.weights)

    def kernels(self) -> Kernels:
        return Kernels.at_rows(self.centres, self.weights).widened(np.diag(self.widths**2))

    def logpdf(self, points: Floats) -> Floats:
        """Unlike `Evaluator`, this needs no set-up and takes time linear in the columns."""
        origin = self.centres[0]
        with np.errstate(over="ignore"):
            offsets = (points - origin) / self.widths
        distances = squared_distances((self.centres - origin) / self.widths, offsets)
        scores = np.log(self.weights)[:, None] - np.minimum(distances, _FARTHEST) / 2
        top = scores.max(axis=0)
        log_height = -np.log(self.widths * np.sqrt(2 * np.pi)).sum()
        return np.asarray(top + np.log(np.exp(scores - top).sum(axis=0)) + log_height)
