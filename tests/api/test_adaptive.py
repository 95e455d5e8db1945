"""`bandwidth=adaptive` in every query, against known densities and sums of exported kernels."""

import dataclasses

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import trapezoid

from dkde_node import Column, Mixture
from dkde_node._api.answers.subject import QueriedStream
from tests.support.answering import Asker, asker, model_of

pytestmark = pytest.mark.filterwarnings("error")

HIT = stats.multivariate_normal([0, 0], [[0.01, 0.008], [0.008, 0.01]])
MISS = stats.multivariate_normal([30, 10], [[100, -30], [-30, 25]])


def hits_and_misses(count, seed):
    rng = np.random.default_rng(seed)
    return np.vstack([part.rvs(count // 2, random_state=rng) for part in (HIT, MISS)])


def logpdf(ask, points, **parameters):
    return np.array(ask.post("/pdf", {"points": points.tolist()}, **parameters)["logpdf"])


def tails(ask, points, **parameters):
    return np.array(ask.post("/score", {"points": points.tolist()}, **parameters)["tail"])


def summed(model, points):
    covariances = np.add(model["covariances"], model["bandwidth"])
    kernels = zip(model["weights"], model["means"], covariances, strict=True)
    return sum(w * stats.multivariate_normal(m, c).pdf(points) for w, m, c in kernels)


@pytest.fixture(scope="module")
def cache():
    return asker(hits_and_misses(4000, 0), bandwidth="adaptive")


def test_clusters_of_very_different_widths_are_both_fitted(cache):
    fresh = hits_and_misses(4000, 1)
    best = np.log((HIT.pdf(fresh) + MISS.pdf(fresh)) / 2).mean()
    assert logpdf(cache, fresh).mean() > best - 0.04
    assert logpdf(cache, fresh, bandwidth="auto").mean() < best - 0.2


@pytest.mark.parametrize("options", [{}, {"kernels": 4}, {"kernels": 100}])
def test_the_exported_kernels_sum_to_the_density(cache, options):
    model, points = cache.get("/mixture", **options), hits_and_misses(50, 1)
    assert len(model["weights"]) <= options.get("kernels", np.inf)
    assert np.exp(logpdf(cache, points, **options)) == pytest.approx(summed(model, points), 1e-5)
    assert logpdf(cache, points, **options).mean() > logpdf(cache, points).mean() - 0.1


def test_a_condition_is_a_slice_of_the_density(cache):
    line = np.column_stack([np.linspace(-60, 120, 2001), np.full(2001, 12.0)])
    joint = summed(cache.get("/mixture"), line)
    given = np.exp(logpdf(cache, line[:, :1], **{"given.b": 12}))
    assert given == pytest.approx(joint / trapezoid(joint, line[:, 0]), rel=2e-3)


def test_draws_keep_the_narrow_cluster_narrow(cache):
    draws = np.array(cache.get("/draw", n=4000, seed=1)["samples"])
    near = draws[np.abs(draws).max(axis=1) < 1]
    assert len(near) == pytest.approx(2000, abs=120)
    assert stats.iqr(near, axis=0, scale="normal") == pytest.approx([0.1, 0.1], rel=0.1)


def test_what_describes_the_rows_does_not_depend_on_the_rule(cache):
    for path, options in [("/quantiles", {"q": "0.1,0.9"}), ("/cdf", {"at": "0,20"})]:
        own, auto = (
            cache.get(path, column="a", **options, **b) for b in ({}, {"bandwidth": "auto"})
        )
        assert own == auto
    assert cache.get("")["bandwidth_rule"] == "adaptive"


def test_a_grid_spans_the_rows_and_not_the_halos(cache):
    assert cache.get("/grid")["axes"] == cache.get("/grid", bandwidth="auto")["axes"]


def test_drift_is_the_same_as_with_auto(cache):
    both = Asker(cache.model, local=model_of(hits_and_misses(500, 2) + 0.1, bandwidth="adaptive"))
    assert both.get("/drift")["distance"] == both.get("/drift", bandwidth="auto")["distance"] > 0.1


@pytest.mark.parametrize(
    ("column", "truth"),
    [
        (Column("a", lower=0), stats.expon()),
        (Column("a", lower=0, upper=1), stats.uniform()),
        (Column("a", "log"), stats.lognorm(0.5)),
        (Column("a", period=2 * np.pi), stats.vonmises(4)),
    ],
    ids=["a bound", "two bounds", "a log scale", "a period"],
)
def test_each_kind_of_column_keeps_its_mass_and_its_shape(column, truth):
    ask = asker(truth.rvs(5000, random_state=0), [column], bandwidth="adaptive")
    grid = ask.get("/grid", size=512)
    axis, pdf = np.array(grid["axes"][0]), np.array(grid["pdf"])
    assert trapezoid(pdf, axis) == pytest.approx(1, abs=0.003)
    assert trapezoid(np.abs(pdf - truth.pdf(axis)), axis) < 0.07


@pytest.mark.parametrize("rule", ["auto", "adaptive"])
@pytest.mark.parametrize("width", [1, 4, 8])
@pytest.mark.parametrize("shape", [stats.norm(), stats.lognorm(0.7)], ids=["normal", "log-normal"])
def test_a_threshold_of_one_percent_flags_about_that_many(shape, width, rule):
    rows, fresh = shape.rvs((2, 10_000, width), random_state=width)
    assert 0.005 < np.mean(tails(asker(rows, bandwidth=rule), fresh) < 0.01) < 0.015


@pytest.mark.parametrize("decimals", [9, 0], ids=["exact", "rounded"])
def test_a_class_of_two_widths_is_told_from_one_between_them(decimals):
    def rows(rng):
        both = np.append(rng.normal(0, 3, 500), rng.normal(300, 100, 500))
        return np.append(both, rng.normal(12, 3, 1000)).round(decimals)[:, None]

    labels, rng = ["both"] * 1000 + ["between"] * 1000, np.random.default_rng(0)
    ask = asker(rows(rng), labels=labels, bandwidth="adaptive")
    found = ask.post("/classify", {"points": rows(rng).tolist()})["labels"]
    assert np.mean(np.array(found) != labels) < 0.03  # the least possible is 0.016


def awkward_tables():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 1000))
    flag = rng.random(1000) < 0.3
    return {
        "a flag": [x + 3 * flag, flag],
        "only flags": [flag, x > 0],
        "many zeros": [x, np.where(flag, np.exp(y), 0)],
        "a constant": [x, np.full(1000, 3.3)],
        "all one row": [np.ones(1000), np.ones(1000)],
        "dependent columns": [x, 1.8 * x + 32],
        "a wild reading": [np.append(x, 1e6), np.append(y, 1e6)],
        "a wilder one": [np.append(x, 1e30), np.append(y, -1e30)],
        "epoch times": [1.7e12 + x, 1e-20 * y],
        "distant clusters": [x + 1e12 * flag, y],
        "two rows": [x[:2], y[:2]],
        "thirty rows": [x[:30], y[:30]],
    }


@pytest.mark.parametrize("name", awkward_tables())
def test_awkward_rows_stay_ordinary_and_about_as_likely_as_with_auto(name):
    rows = np.column_stack(awkward_tables()[name]).astype(float)
    ask, points = asker(rows, bandwidth="adaptive"), rows[:1000]
    lead = np.median(logpdf(ask, points) - logpdf(ask, points, bandwidth="auto"))
    assert -0.25 < lead < 2
    assert np.mean(tails(ask, points) < 0.01) < 0.03
    assert np.isfinite(logpdf(ask, points, kernels=3)).all()


def test_rounded_values_do_not_make_a_comb():
    rows = np.random.default_rng(0).normal(20, 3, 20_000).round()
    between = np.exp(logpdf(asker(rows, bandwidth="adaptive"), np.arange(16, 24, 0.25)[:, None]))
    assert between == pytest.approx(stats.norm(20, 3).pdf(np.arange(16, 24, 0.25)), rel=0.08)


def test_the_order_of_the_kernels_has_no_say(cache):
    summary = cache.model.summaries[None]
    order = np.random.default_rng(0).permutation(len(summary.kernels))
    shuffled = dataclasses.replace(summary, kernels=summary.kernels.taken(order))
    other = Asker(QueriedStream("s", cache.model.definition, {None: shuffled}))
    points = hits_and_misses(200, 1)
    assert logpdf(other, points) == pytest.approx(logpdf(cache, points), abs=1e-5)


def test_a_mixture_is_smoothed_as_a_stream_is(cache):
    smooth, fresh = (
        Mixture.from_samples(hits_and_misses(4000, 0)).smooth("adaptive"),
        hits_and_misses(6000, 1),
    )
    assert smooth.logpdf(fresh) == pytest.approx(logpdf(cache, fresh), abs=1e-5)
    assert smooth.tail(fresh) == pytest.approx(tails(cache, fresh), abs=1e-4)
    for changed, points in [
        (smooth.reduce(20), fresh),
        (smooth.marginal(1), fresh[:, 1]),
        (smooth.smooth(0.1), fresh),
    ]:
        assert 0.005 < np.mean(changed.tail(points) < 0.01) < 0.015
