"""Awkward data with the right answers, to replay on one summary, through gossip or on real nodes.

To replay a case: define the stream, post each body to a node of its own, wait until the stream's
`count` is the case's, and call `check(get, post)` for each node. `get(path, **parameters)` and
`post(path, body, **parameters)` take the path after /v1/streams/{s}, and return the decoded JSON,
which for a refusal is the problem document.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

from tests.support.answering import asker

approx = pytest.approx
MIXED = 2e-3  # how nearly a round evens out the nodes' weights


@dataclass(frozen=True)
class Case:
    name: str
    definition: dict
    bodies: list[dict]  # one per node
    count: float
    rejected: int  # rows, over all bodies
    check: Callable


CASES: list[Case] = []


def case(*parts, columns=({"name": "x"},), count=None, rejected=0, **fields):
    """Each part is one node's rows, or its whole body."""
    bodies = [p if isinstance(p, dict) else {"samples": np.asarray(p).tolist()} for p in parts]
    count = sum(len(body["samples"]) for body in bodies) - rejected if count is None else count

    def register(check):
        definition = {"columns": list(columns), **fields}
        CASES.append(Case(check.__name__, definition, bodies, count, rejected, check))
        return check

    return register


def dealt(rows):
    return [np.asarray(rows)[node::3] for node in range(3)]


def named(*names):
    return [{"name": name} for name in names]


def commas(values):
    return ",".join(map(repr, np.asarray(values).tolist()))


def quantiles(get, levels, **parameters):
    return get("/quantiles", q=commas(levels), **parameters)["values"]


def cdf(get, value):
    return get("/cdf", at=value)["cdf"][0]


def pdf(post, points):
    return np.array(post("/pdf", {"points": np.asarray(points).tolist()})["pdf"])


LEVELS = np.linspace(0, 1, 201)
_rng = np.random.default_rng(3)


@case([[0, 32], [10, 50]], [[20, 68]], [[30, 86]], columns=named("c", "f"))
def dependent_columns_have_a_finite_density_and_a_warning(get, post):
    assert any("dependent" in warning for warning in get("")["warnings"])
    assert 0 < get("/pdf", at="10,50")["pdf"][0] < 1e6
    usual, unusual = post("/score", {"points": [[10, 50], [10, 80]]})["tail"]
    assert unusual < 1e-3 < 0.1 < usual


@case(_rng.normal(size=(2, 6)), [], _rng.normal(size=(40, 6)), columns=named(*"abcdef"))
def a_node_with_two_rows_or_none_counts_as_such(get, post):
    assert get("")["count"] == approx(42, rel=MIXED)
    assert get("/pdf", at="0,0,0,0,0,0")["pdf"][0] > 0


@case([[1, 2, 3, 4, 5, 6], [2, 1, 5, 3, 9, 6]], [], columns=named(*"abcdef"))
def two_rows_in_six_columns_have_a_density(get, post):
    assert get("/pdf", at="1,2,3,4,5,6")["pdf"][0] > 0


@case([21.5], [])
def one_row_is_its_own_median(get, post):
    assert quantiles(get, [0, 0.5, 1]) == [21.5] * 3
    assert any("floor" in warning for warning in get("")["warnings"])


@case(*dealt([3.3] * 50))
def a_constant_is_its_own_median_and_the_floor_is_reported(get, post):
    summary = get("")
    assert quantiles(get, [0, 0.5, 1]) == [3.3] * 3
    assert summary["bandwidth"][0] > 0
    assert any("floor" in warning for warning in summary["warnings"])
    usual, unusual = post("/score", {"points": [3.3, 3.4]})["tail"]
    assert unusual < 1e-3 < 0.5 < usual


@case([3.3] * 50, _rng.normal(20, 2, 500), _rng.normal(20, 2, 500))
def a_stuck_node_leaves_the_others_unharmed(get, post):
    assert 0.2 < get("")["bandwidth"][0] < 1.2
    assert pdf(post, [20])[0] == approx(0.19, rel=0.15)


@case([0] * 5, [0] * 4, [40])
def nine_zeros_and_a_forty(get, post):
    assert get("")["bandwidth"][0] > 0
    assert cdf(get, 20) == approx(0.9, abs=MIXED)
    assert quantiles(get, [0.5, 0.95]) == [0, 40]


@case([20] * 500, [21] * 500, [22] * 500)
def rounded_values_do_not_collapse_into_spikes(get, post):
    between, on = pdf(post, [20.5, 21])
    assert between > 0.5 * on
    assert set(quantiles(get, LEVELS)) == {20, 21, 22}


@case({"samples": [4, None, 6, "NA", 8]}, {"samples": [1e999]}, rejected=3)
def bad_rows_are_never_gossiped(get, post):
    assert quantiles(get, [0, 0.5, 1]) == [4, 6, 8]


@case([1, 2], [3], count=0, window_s=0.2)
def an_empty_window_has_no_data(get, post):
    assert get("")["count"] == 0
    refusal = get("/quantiles", q=0.99)
    assert refusal["status"] == 409
    assert "no data" in refusal["detail"]


_seconds = _rng.lognormal(-3, 0.5, 100)


@case(*dealt(_seconds * 1000))
def milliseconds_are_a_thousand_times_seconds(get, post):
    seconds, levels = asker(_seconds).get, [0, 0.505, 0.905, 1]
    assert get("")["bandwidth"][0] == approx(1000 * seconds("")["bandwidth"][0], rel=MIXED)
    assert quantiles(get, levels) == approx(1000 * np.array(quantiles(seconds, levels)), rel=MIXED)


_standard, _units = _rng.normal(size=(120, 2)), ([0.01, 500], [3.3, 101325])


@case(*dealt(_standard * _units[0] + _units[1]), columns=named("volts", "pascals"))
def anomaly_ranks_do_not_depend_on_units(get, post):
    points = np.array([[0, 0], [1.5, 0], [0, -2.5], [4, 0], [0, 6], [-8, 1], [0, 30]])
    ours = post("/score", {"points": (points * _units[0] + _units[1]).tolist()})["tail"]
    theirs = asker(_standard).post("/score", {"points": points.tolist()})["tail"]
    assert np.argsort(ours).tolist() == np.argsort(theirs).tolist()


_wild = np.append(_rng.uniform(15, 25, 999), 600000)


@case(*dealt(_wild))
def one_wild_reading_does_not_flatten_the_density(get, post):
    box = {"lower": [15], "upper": [25]}
    assert post("/probability", box, smooth="true")["probability"] > 0.9
    assert get("/grid")["axes"][0][-1] < 100


@case(*dealt(np.column_stack([_wild, _rng.normal(size=1000)])), columns=named("x", "y"))
def nor_does_it_beside_a_second_column(get, post):
    box = {"lower": [15, None], "upper": [25, None]}
    assert post("/probability", box, smooth="true")["probability"] > 0.9


@case(*dealt(1.7e12 + np.arange(10)))
def epoch_times_keep_their_variance(get, post):
    mixture = get("/mixture")
    offsets = np.ravel(mixture["means"]) - 1.7e12
    squares = (offsets - mixture["weights"] @ offsets) ** 2 + np.ravel(mixture["covariances"])
    assert mixture["weights"] @ squares == approx(8.25, rel=MIXED)


@case(*dealt(_rng.exponential(size=3000)), columns=[{"name": "x", "lower": 0}])
def a_bound_holds_all_the_mass_without_a_dip(get, post):
    below = get("/pdf", at=-0.01)
    assert (below["pdf"], below["logpdf"]) == ([0], [None])
    assert post("/score", {"points": [-0.01]})["tail"] == [0]
    values = np.linspace(0, 15, 3001)
    heights = pdf(post, values)
    assert np.trapezoid(heights, values) == approx(1, abs=1e-4)
    assert heights[0] > 0.8
    assert np.min(get("/draw", n=1000, seed=1)["samples"]) >= 0


@case([356, 358], [2], [4], columns=[{"name": "x", "period": 360}])
def headings_about_north_have_one_mode(get, post):
    heights = pdf(post, np.arange(-180, 181))
    assert abs(heights.argmax() - 180) <= 1
    assert (np.diff(heights[:180]) >= 0).all()
    assert (np.diff(heights[181:]) <= 0).all()
    assert get("/pdf", at=0)["pdf"] == get("/pdf", at=360)["pdf"]
    assert abs((get("")["mean"][0] + 180) % 360 - 180) < 0.1


@case([0], [], bandwidth=1)
def a_far_point_has_a_finite_log_density(get, post):
    answer = get("/pdf", at=50)
    assert answer["logpdf"] == approx([-1250.919], abs=1e-3)
    assert answer["pdf"] == [0]


@case(
    {"samples": _rng.normal(0, 1, 100).tolist(), "labels": ["low"] * 100},
    {"samples": _rng.normal(10, 1, 100).tolist(), "labels": ["high"] * 100},
    [],
)
def a_point_far_from_every_class_has_posteriors_and_no_tail(get, post):
    answer = post("/classify", {"points": [0, 10, 1000]})
    assert answer["labels"][:2] == ["low", "high"]
    assert sum(answer["posteriors"][2]) == approx(1)
    assert answer["tail"][2] < 1e-9


@case({"samples": [0], "weights": [9]}, {"samples": [100], "weights": [1]}, count=10)
def rows_count_by_their_weights(get, post):
    assert cdf(get, 50) == approx(0.9, abs=MIXED)
    assert quantiles(get, [0.5]) == [0]


@case(_rng.normal(0, 1, 900), _rng.normal(100, 1, 100))
def nodes_count_by_their_rows(get, post):
    assert cdf(get, 50) == approx(0.9, abs=MIXED)


@case({"samples": [1], "weights": [3e9]}, {"samples": [2], "weights": [3e9]}, count=6e9)
def counts_pass_32_bits(get, post):
    assert get("")["count"] == approx(6e9, rel=MIXED)


_powers = 1.01 ** np.arange(1000)


@case(*dealt(_powers))
def quantiles_never_decrease_and_end_at_the_extremes(get, post):
    values = quantiles(get, LEVELS)
    assert (np.diff(values) >= 0).all()
    assert (values[0], values[-1]) == (_powers[0], _powers[-1])
    assert values == approx(np.quantile(_powers, LEVELS), rel=0.05)


@case([12] * 6, [9000] * 4)
def no_quantile_lies_outside_the_data(get, post):
    assert quantiles(get, [0.5]) == [12]
    assert set(quantiles(get, LEVELS)) == {12, 9000}


def _check_inverse(get, post):
    for smooth in ("false", "true"):
        levels = [0, 1e-4, *LEVELS[1:-1:5], 0.9999, 1]
        values = quantiles(get, levels, smooth=smooth)
        assert get("/cdf", at=commas(values), smooth=smooth)["cdf"] == approx(levels, abs=1e-9)


@case(*dealt(_rng.standard_t(3, 3000)))
def the_cdf_inverts_the_quantiles(get, post):
    _check_inverse(get, post)


@case(*dealt(_rng.lognormal(size=20)), columns=[{"name": "x", "scale": "log"}])
def it_does_so_with_few_rows_on_a_log_scale(get, post):
    _check_inverse(get, post)
