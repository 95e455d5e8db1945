"""`interval` and `support`, against known distributions and exact binomial sums."""

import numpy as np
import pytest
from scipy import stats

from dkde_node._api.answers.subject import QueriedStream
from dkde_node._errors import InputError
from dkde_node._model.definition import Column, Definition
from dkde_node._model.series import key_of
from tests.support.answering import Asker, asker, model_of
from tests.support.gathered import gathered
from tests.support.known_truths import covered_in_one_column, latencies, pairs

RNG = np.random.default_rng


@pytest.mark.parametrize("rows", [50, 200])
@pytest.mark.parametrize("share", [0.1, 0.3, 0.5])
def test_a_share_is_covered_92_to_98_times_in_100_by_the_exact_binomial_sum(rows, share):
    chances, covered = stats.binom.pmf(range(rows + 1), rows, share), 0
    for count in np.flatnonzero(chances > 1e-4):
        found = asker(np.arange(rows) >= count).get("/cdf", at=0, interval=0.95)
        covered += chances[count] * (found["lower"][0] <= share <= found["upper"][0])
    assert 0.92 <= covered <= 0.98


def test_quantiles_of_50_rows_are_covered_as_often_as_promised():
    rng = RNG(0)
    trials = [covered_in_one_column(asker(latencies(rng, 50))) for _ in range(400)]
    for name in "p10", "p50", "p90":
        assert 0.92 <= np.mean([trial[name][0] for trial in trials]) <= 0.98


def test_a_share_of_no_rows_is_bounded_by_the_rule_of_three():
    found = asker(latencies(RNG(0), 1000)).get("/cdf", at=[-1, 1e9, "nan"], interval=0.95)
    assert found["lower"] == [0, pytest.approx(0.997, abs=3e-4), None]
    assert found["upper"] == [pytest.approx(0.003, abs=3e-4), 1, None]


def test_a_level_beyond_the_rows_has_an_open_side_and_a_warning():
    rows = latencies(RNG(0), 50)
    found = asker(rows).get("/quantiles", q=[0, 0.001, 0.5, 0.999, 1], interval=0.95)
    assert [end is None for end in found["lower"]] == [True, True, False, False, False]
    assert [end is None for end in found["upper"]] == [False, False, False, True, True]
    assert "3,688 rows" in found["warnings"][0]


@pytest.mark.parametrize(
    ("column", "ends"),
    [
        (Column("a", lower=-1, upper=1e4), [-1, 1e4]),
        (Column("a", "log"), [0, None]),
        (Column("a", period=1000), [0, 1000]),
    ],
)
def test_an_open_side_ends_at_the_columns_own_bound(column, ends):
    found = asker(latencies(RNG(0), 50), [column]).get("/quantiles", q=[0.01, 0.99], interval=0.95)
    assert [found["lower"][0], found["upper"][1]] == ends


def test_uneven_weights_count_as_fewer_rows():
    weights = np.tile([1, 9], 500)
    rows = weights.sum() ** 2 / (weights**2).sum()
    ask = asker(RNG(0).normal(size=1000), weights=weights)
    found = ask.get("/cdf", at=0, interval=0.95)
    assert found["upper"][0] - found["lower"][0] == pytest.approx(1.96 / rows**0.5, rel=0.02)


def test_with_endless_rows_the_interval_still_allows_for_reduction_and_rounding():
    rows = RNG(0).lognormal(6, 0.6, 50_000).round()
    at = np.quantile(rows, np.linspace(0.02, 0.98, 49)).round()
    found = gathered(rows, repeats=1e9).get("/cdf", at=at.tolist(), interval=0.95)
    truth = (rows[:, None] <= at).mean(axis=0)
    assert np.mean((found["lower"] <= truth) & (truth <= found["upper"])) >= 0.9
    assert np.max(np.subtract(found["upper"], found["lower"])) < 0.005


@pytest.mark.parametrize("more", [{"smooth": "true", "bandwidth": 3}, {"kernels": 2}])
def test_smoothing_and_sparse_models_only_widen_the_interval(more):
    ask, box = asker(pairs(RNG(0), 500)), {"lower": [1, 0]}
    for get, field in (
        (lambda **p: ask.get("/quantiles", q=0.9, column="a", **p), "values"),
        (lambda **p: ask.get("/cdf", at=1, column="a", **p), "cdf"),
        (lambda **p: ask.post("/probability", box, **p), "probability"),
    ):
        plain, found = get(interval=0.9), get(interval=0.9, **more)
        assert found["lower"] == min(plain["lower"], found[field])
        assert found["upper"] == max(plain["upper"], found[field])


def test_an_arc_through_0_has_the_interval_of_its_count():
    rows = RNG(0).normal(0, 30, 2000) % 360
    ask = asker(rows, [Column("a", period=360)])
    found = ask.post("/probability", {"lower": [350], "upper": [10]}, interval=0.95)
    exact = stats.binomtest(int(((rows >= 350) | (rows <= 10)).sum()), 2000).proportion_ci()
    assert [found["lower"], found["upper"]] == pytest.approx(exact, abs=0.003)


def test_each_group_has_the_interval_and_the_support_that_it_has_alone():
    parts = {"big": pairs(RNG(0), 900), "small": pairs(RNG(1), 12)}
    series = {key_of(None, [("t", n)]): model_of(rows).series[None] for n, rows in parts.items()}
    ask = Asker(QueriedStream("s", Definition((Column("a"), Column("b")), tags=("t",)), series))
    for route, fields in ("/quantiles", {"q": 0.5}), ("/cdf", {"at": 0}):
        fields |= {"interval": 0.9, "given.a": 1}
        found = ask.get(route, by="t", **fields)
        assert "in 1 group(s)" in found["warnings"][0]
        for group in found["groups"]:
            alone = ask.get(route, **fields, **{"where.t": group["tags"]["t"]})
            for name in "lower", "upper", "support":
                assert group[name] == pytest.approx(alone[name])


@pytest.mark.parametrize("level", [0, 1, 95, "nan"])
def test_a_confidence_outside_0_to_1_is_refused(level):
    with pytest.raises(InputError, match=r"such as 0\.95"):
        asker([1, 2, 3]).get("/quantiles", interval=level)


@pytest.mark.parametrize("value", [0, 1.5, 2.5])
def test_support_is_the_effective_number_of_the_rows_that_are_near(value):
    rows = pairs(RNG(0), 20_000)
    near = np.exp(-(((rows[:, 0] - value) / 0.2) ** 2) / 2)
    found = asker(rows).get("", bandwidth=0.2, **{"given.a": value})
    assert found["support"] == pytest.approx(near.sum() ** 2 / (near**2).sum(), rel=0.1)
    assert found["warnings"] == []


def test_support_counts_the_rows_of_a_code_and_none_for_a_code_that_no_row_has():
    codes = np.repeat([1, 2, 30], [500, 300, 4])
    ask = asker(np.column_stack([codes, RNG(0).normal(100 * codes)]), bandwidth=(0.05, 1))
    supports = [ask.get("/quantiles", **{"given.a": code})["support"] for code in (1, 2, 30, 15)]
    assert supports == pytest.approx([500, 300, 4, 0], abs=0.5)


def test_a_condition_on_a_code_has_the_interval_of_its_rows_alone():
    codes, values = np.repeat([1, 2], [900, 100]), RNG(0).normal(size=1000)
    found = asker(np.column_stack([codes, values])).get(
        "/cdf", at=0, interval=0.95, **{"given.a": 2}
    )
    exact = stats.binomtest(int((values[900:] <= 0).sum()), 100).proportion_ci()
    assert found["support"] == pytest.approx(100)
    assert found["lower"] + found["upper"] == pytest.approx(exact, abs=0.02)


def test_every_answer_under_a_condition_has_support_and_warns_under_10():
    rows = pairs(RNG(0), 300)
    ask, far = asker(rows, labels=np.where(rows[:, 1] > 0, "x", "y").tolist()), {"given.a": 6}
    gets = {"": {}, "/quantiles": {}, "/cdf": {"at": 0}, "/pdf": {"at": 0}, "/draw": {}}
    gets |= {"/grid": {}, "/mixture": {"kernels": 3}, "/drift": {}}
    answers = [ask.get(path, **fields, **far) for path, fields in gets.items()]
    answers += [ask.post(path, {"points": [0]}, **far) for path in ("/pdf", "/score", "/classify")]
    answers.append(ask.post("/probability", {"lower": [0]}, **far))
    for found in answers:
        assert found["support"] < 1
        assert "near the given values" in found["warnings"][0]
    assert "support" not in ask.get("")
    found = ask.get("/quantiles", q=0.5, interval=0.95, **far)
    assert found["lower"] == found["upper"] == [None]
    found = ask.get("/cdf", at=3, interval=0.95, **far)
    assert (found["lower"], found["upper"]) == ([0], [1])
