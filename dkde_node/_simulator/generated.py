"""The data of a run that is given none: five overlapping Gaussians of unequal weight and width."""

import numpy as np

from dkde_node._simulator.data import Dataset

_WEIGHTS = np.array([0.15, 0.25, 0.3, 0.2, 0.1])
_MEANS = np.array([-4.0, -1.5, 0.5, 2.5, 5.0])
_WIDTHS = np.array([0.8, 0.5, 1.0, 0.4, 1.2])


def five_gaussians(rows: int, columns: int, random_seed: int) -> Dataset:
    """Each further column has the same five means and widths, moved on by two places."""
    rng = np.random.default_rng([random_seed, rows])  # apart from the run's other draws
    component = rng.choice(5, rows, p=_WEIGHTS)
    places = (component[:, None] + 2 * np.arange(columns)) % 5
    return Dataset.of(rng.normal(_MEANS[places], _WIDTHS[places]))
