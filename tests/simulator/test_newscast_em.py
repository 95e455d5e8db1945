import numpy as np
import pytest
from scipy import stats

from dkde_node._density.kernels.sets import Kernels
from dkde_node._simulator.generated import five_gaussians
from dkde_node._simulator.newscast_em import NewscastEM


def test_each_round_is_one_step_of_plain_em_on_every_node():
    rows = five_gaussians(40, 1, random_seed=2)
    weights, means, variances = np.array([0.5, 0.5]), np.array([-1.0, 1.0]), np.ones(2)
    start = Kernels(weights, means[:, None], variances[:, None, None])
    cluster = NewscastEM(rows.dealt(6, "sorted"), start, cycles_per_step=14, least_variance=0)
    for _ in range(3):
        shares = weights * stats.norm(means, np.sqrt(variances)).pdf(rows.values)
        shares /= shares.sum(axis=1, keepdims=True)
        weights = shares.mean(axis=0)
        means = (shares * rows.values).sum(axis=0) / shares.sum(axis=0)
        variances = (shares * (rows.values - means) ** 2).sum(axis=0) / shares.sum(axis=0)
        cluster.step()
        for model in cluster.models:
            assert model.weights == pytest.approx(weights, rel=2e-3)
            assert model.means.ravel() == pytest.approx(means, rel=2e-3)
            assert model.covariances.ravel() == pytest.approx(variances, rel=2e-3)
