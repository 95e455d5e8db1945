"""Selection and weights, each against a plain or exact way to the same answer."""

from itertools import islice

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

from dkde_node import sparse_kde
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.sparse.d_optimal import d_optimal_order
from dkde_node._density.sparse.em import em_step
from dkde_node._density.sparse.leave_one_out import forward_pass
from dkde_node._density.sparse.mnqp import multiplicative_steps, weigh


def problem(seed, count=60, columns=2):
    """Rows, the slides' Φ at width 1, and their y at width 0.5."""
    rows = np.random.default_rng(seed).normal(0, 1.5, (count, columns))
    gaps = rows[:, None] - rows
    design, narrow = (multivariate_normal(np.zeros(columns), v).pdf(gaps) for v in (1, 0.25))
    return rows, design, narrow.mean(axis=1)


def exact_weights(columns, target):
    misses = columns - target[:, None]
    system = np.vstack([misses / np.abs(misses).max(), np.ones(columns.shape[1])])
    weights, _ = nnls(system, np.eye(len(system))[-1])
    return weights / weights.sum()


def greatest_determinants(design, size):
    taken = []
    for _ in range(size):
        trials = {c: design[:, [*taken, c]] for c in range(len(design)) if c not in taken}
        taken.append(max(trials, key=lambda c: np.linalg.slogdet(trials[c].T @ trials[c])[1]))
    return taken


@pytest.mark.parametrize("seed", range(3))
def test_each_selected_kernel_gives_the_greatest_determinant(seed):
    _, design, _ = problem(seed)
    assert list(islice(d_optimal_order(design), 10)) == greatest_determinants(design, 10)


def test_selection_ends_at_the_rank_of_the_design():
    _, design, _ = problem(0)
    assert len(list(d_optimal_order(np.tile(design[:, :3], 4)))) == 3


@pytest.mark.parametrize(("columns", "size"), [(1, 5), (1, 12), (2, 8), (2, 40), (6, 20)])
def test_weights_are_those_of_an_exact_solver(columns, size):
    for seed in range(10):
        _, design, target = problem(seed, 100, columns)
        chosen = design[:, list(islice(d_optimal_order(design), size))]
        weights = weigh(chosen, target)
        assert weights.min() >= 0
        assert weights.sum() == pytest.approx(1, abs=1e-12)
        assert weights == pytest.approx(exact_weights(chosen, target), abs=3e-4)


def test_multiplicative_steps_alone_stay_feasible_and_descend_to_the_optimum():
    _, design, target = problem(1, 100)
    chosen = design[:, list(islice(d_optimal_order(design), 20))]
    path = [multiplicative_steps(chosen.T @ chosen, chosen.T @ target, n) for n in (1, 9, 99, 3000)]
    errors = [np.sum((chosen @ weights - target) ** 2) for weights in path]
    assert np.min(path) >= 0
    assert errors == sorted(errors, reverse=True)
    best = np.sum((chosen @ exact_weights(chosen, target) - target) ** 2)
    assert errors[-1] == pytest.approx(best, rel=0.01)


def test_sparse_kde_is_the_slides_method_written_plainly():
    rows, design, target = problem(4)
    taken = greatest_determinants(design, 8)
    weights = exact_weights(design[:, taken], target)
    model = sparse_kde(rows, kernels=8, width=1.0, target_width=0.5)
    assert model.means == pytest.approx(rows[taken][weights > 1e-4])
    assert model.weights == pytest.approx(weights[weights > 1e-4], abs=1e-6)
    assert (model.covariances == np.eye(2)).all()


def refitted_error(columns, target, ridges):
    errors = []
    for row in range(len(target)):
        kept, seen = np.delete(columns, row, axis=0), np.delete(target, row)
        gains = np.linalg.solve(kept.T @ kept + np.diag(ridges), kept.T @ seen)
        errors.append(target[row] - columns[row] @ gains)
    return np.mean(np.square(errors))


@pytest.mark.parametrize("ridge", [1e-6, 1e-2])
def test_leave_one_out_selection_matches_refitting_without_each_row(ridge):
    _, design, target = problem(2, 25)

    def error(taken):
        basis, triangle = np.linalg.qr(design[:, taken])
        return refitted_error(basis * np.diag(triangle), target, np.full(len(taken), ridge))

    result = forward_pass(design, target, np.full(25, ridge), 4)
    taken = []
    for _ in range(4):
        taken.append(min(set(range(25)) - set(taken), key=lambda c: error([*taken, c])))
    assert result.chosen == taken
    assert result.error == pytest.approx(error(taken))


@pytest.mark.filterwarnings("ignore:Best performing initialization")
def test_an_em_step_is_that_of_scikit_learn():
    rows, _, _ = problem(3)
    start = Kernels.at_rows(rows[:3], np.array([0.2, 0.3, 0.5])).widened(np.eye(2))
    theirs = GaussianMixture(
        3,
        reg_covar=0.01,
        max_iter=1,
        init_params="random",
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=start.covariances,
    ).fit(rows)
    ours = em_step(start, rows, 0.01 * np.eye(2))
    assert ours.weights == pytest.approx(theirs.weights_)
    assert ours.means == pytest.approx(theirs.means_)
    assert ours.covariances == pytest.approx(theirs.covariances_)
