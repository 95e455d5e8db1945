import numpy as np
import pytest
from scipy.stats import multivariate_normal

from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.sparse.of_mixture import candidate_models, sparse_model
from dkde_node._experiments.sparse_truths import TWO_COLUMNS
from tests.support.gossiped import gossiped

BANDWIDTH = np.array([[0.16, 0.03], [0.03, 0.2]])
STEP = 0.2
GRID = np.mgrid[-10:6:STEP, -10:6:STEP].reshape(2, -1).T


@pytest.fixture(scope="module")
def mixture():
    return gossiped(TWO_COLUMNS.draw(np.random.default_rng(0), 2000), nodes=3)[0]


@pytest.fixture(scope="module")
def true_distance(mixture):
    """Hellinger's, by quadrature."""

    def root_density(kernels):
        parts = zip(kernels.weights, kernels.means, kernels.covariances, strict=True)
        return np.sqrt(sum(w * multivariate_normal(m, c).pdf(GRID) for w, m, c in parts))

    full = root_density(mixture.scaled(1 / mixture.weight).widened(BANDWIDTH))
    return lambda kernels: np.sqrt(np.sum((full - root_density(kernels)) ** 2) / 2) * STEP


@pytest.mark.parametrize("size", [1, 4, 8])
def test_every_method_reports_its_true_distance(mixture, true_distance, size):
    models = candidate_models(mixture, BANDWIDTH, size)
    assert [model.method for model in models] == ["merged", "d-optimal", "merged+em"]
    for model in models:
        assert len(model.kernels) <= size
        assert model.kernels.weight == pytest.approx(1)
        assert model.distance == pytest.approx(true_distance(model.kernels), rel=0.12)


def test_the_served_model_beats_plain_merging(mixture, true_distance):
    merged = reduce_kernels(mixture, 8).scaled(1 / mixture.weight).widened(BANDWIDTH)
    assert true_distance(sparse_model(mixture, BANDWIDTH, 8).kernels) < 0.9 * true_distance(merged)


def test_selection_is_served_where_a_wild_reading_spoils_merging():
    rows = np.append(np.random.default_rng(0).normal(size=200), 6e5)[:, None]
    model = sparse_model(Kernels.at_rows(rows), np.array([[0.25]]), 1)
    assert model.method == "d-optimal"
    assert abs(model.kernels.means.item()) < 0.5


def test_the_same_mixture_always_gives_the_same_model(mixture):
    first, second = (sparse_model(mixture, BANDWIDTH, 5) for _ in range(2))
    assert first.distance == second.distance
    assert np.array_equal(first.kernels.means, second.kernels.means)


def test_a_mixture_that_is_small_enough_is_served_whole():
    model = sparse_model(Kernels.at_rows(np.eye(2), np.array([9.0, 1])), BANDWIDTH, 2)
    assert (model.method, model.distance) == ("full", 0)
    assert model.kernels.weights == pytest.approx([0.9, 0.1])
    assert (model.kernels.covariances == BANDWIDTH).all()


@pytest.mark.parametrize("size", [1, 3, 40])
@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda rows: rows * [1, 0], id="a constant column"),
        pytest.param(lambda rows: rows[:, :1] * [1, 1.8] + 1.7e12, id="dependent epoch times"),
        pytest.param(lambda rows: np.vstack([rows, [[3e15, -1e30]]]), id="a wild reading"),
        pytest.param(np.sign, id="repeated rows"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_valid_models(spoil, size):
    rows = spoil(np.random.default_rng(1).normal(size=(100, 2)))
    for model in candidate_models(Kernels.at_rows(rows), BANDWIDTH, size):
        assert 0 <= model.distance <= 1
        assert model.kernels.weight == pytest.approx(1)
        assert np.isfinite(np.linalg.cholesky(model.kernels.covariances)).all()
