import doctest
import runpy
import sys

import numpy as np
import pytest
from scipy.stats import kstest, multivariate_normal
from sklearn.datasets import make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

import dkde_node.sklearn
from dkde_node import sparse_kde
from dkde_node._errors import InputError, LimitError
from dkde_node.sklearn import SparseBayesClassifier, SparseKernelDensity

ROWS, LABELS = make_moons(1200, noise=0.15, random_state=0)


# The size is fixed only to save time; widths are still chosen.
@pytest.mark.slow
@parametrize_with_checks([SparseKernelDensity(2), SparseBayesClassifier(2, target_width=0.5)])
def test_scikit_learn_accepts_the_estimators(estimator, check):
    check(estimator)


def test_the_docstring_holds():
    assert doctest.testmod(dkde_node.sklearn) == (0, 2)


def test_without_scikit_learn_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ImportError, match=r"dkde-node\[sklearn\]"):
        runpy.run_path(dkde_node.sklearn.__file__)


def test_the_density_is_that_of_sparse_kde_and_draws_follow_it():
    density, mixture = SparseKernelDensity(6).fit(ROWS[:100]), sparse_kde(ROWS[:100], 6)
    assert density.score_samples(ROWS) == pytest.approx(mixture.logpdf(ROWS))
    assert density.score(ROWS) == pytest.approx(mixture.logpdf(ROWS).sum())
    draws = density.sample(2000, random_state=0)
    assert kstest(draws[:, 1], mixture.marginal([1]).cdf).pvalue > 0.01


@pytest.mark.parametrize(("priors", "expected"), [("counts", [0.9, 0.1]), ("equal", [0.5, 0.5])])
def test_posteriors_follow_bayes_rule(priors, expected):
    classifier = SparseBayesClassifier(3, width=0.5, target_width=0.3, priors=priors)
    classifier.fit(ROWS, LABELS, sample_weight=np.where(LABELS, 1, 9))
    likelihoods = [
        weights @ [multivariate_normal(mean, 0.25).pdf(ROWS) for mean in means]
        for weights, means in zip(classifier.weights_, classifier.means_, strict=True)
    ]
    joint = np.transpose(likelihoods) * expected
    assert classifier.predict_proba(ROWS) == pytest.approx(joint / joint.sum(axis=1)[:, None])


def test_the_defaults_learn_a_curved_boundary_in_any_units():
    rows = ROWS * [1e-3, 1e6]
    classifier = SparseBayesClassifier().fit(rows[:200], LABELS[:200])
    assert classifier.score(rows[200:], LABELS[200:]) > 0.96  # a straight line gets 0.88
    assert sum(map(len, classifier.weights_)) <= 40


def test_a_class_of_one_row_owns_its_neighbourhood():
    rows, labels = np.vstack([ROWS[:60], [[8, 8]]]), np.append(LABELS[:60], 2)
    assert SparseBayesClassifier(3).fit(rows, labels).predict([[7.5, 8.5]]).tolist() == [2]


@pytest.mark.parametrize("rows", [[[0, 5], [10, 5]], [[0, 5], [1, 5], [9, 5], [10, 5]]])
def test_tiny_classes_with_a_constant_column_are_told_apart(rows):
    classifier = SparseBayesClassifier().fit(rows, np.repeat(["a", "b"], len(rows) // 2))
    assert classifier.predict([[2, 5], [8, 5], [8, 6]]).tolist() == ["a", "b", "b"]


@pytest.mark.filterwarnings("error")
def test_a_point_far_from_every_class_gets_posteriors_that_sum_to_one():
    classifier = SparseBayesClassifier(width=0.1).fit([[0], [1], [9], [10]], [0, 0, 1, 1])
    posteriors = classifier.predict_proba([[1000], [-1000], [1e308]])
    assert posteriors[:2].tolist() == [[0, 1], [1, 0]]
    assert posteriors[2].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "rows", "labels", "error", "message"),
    [
        ({"priors": "flat"}, ROWS, LABELS, InputError, "'counts' or 'equal'"),
        ({}, np.ones((3003, 1)), np.arange(3003) % 1001, LimitError, "1001 classes"),
        ({}, np.eye(2, 101), [0, 1], LimitError, "101 features"),
        ({}, [[0], [1e200]], [0, 1], InputError, "beyond"),
    ],
)
def test_bad_input_is_refused_with_the_cause(options, rows, labels, error, message):
    with pytest.raises(error, match=message):
        SparseBayesClassifier(**options).fit(rows, labels)
