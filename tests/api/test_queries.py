import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from scipy import stats

from dkde_node import _limits as limits
from dkde_node._api.answers.subject import Choice, QueriedStream
from dkde_node._api.queries import QUERIES, grid_csv
from dkde_node._api.shapes.queries import GridAnswer
from dkde_node._errors import InputError, LimitError, NoDataError
from dkde_node._model.definition import Column
from tests.support.answering import Asker, asker, model_of, pairs_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROWS = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 20_000)
PLANE = asker(ROWS)
POINTS = [[0, 0], [1, 0.5], [-2, -1]]


def exported_pdf(mixture, points):
    covariances = np.add(mixture["covariances"], mixture["bandwidth"])
    normals = map(stats.multivariate_normal, mixture["means"], covariances)
    return np.array(mixture["weights"]) @ [normal.pdf(points) for normal in normals]


def test_the_summary_describes_the_rows():
    summary = PLANE.get("")
    assert (summary["count"], summary["kernels"], summary["warnings"]) == (20_000, 256, [])
    assert summary["mean"] == pytest.approx(ROWS.mean(axis=0))
    assert [summary["min"], summary["max"]] == [ROWS.min(0).tolist(), ROWS.max(0).tolist()]


def test_a_log_column_has_its_mean_and_exact_values_in_its_own_units():
    logs = asker([20] * 5 + [21] * 5 + [300] * 5, [Column("x", "log")])
    assert logs.get("")["mean"] == pytest.approx([341 / 3])
    assert logs.get("/quantiles", q="0.1,0.5,0.9")["values"] == [20, 21, 300]
    assert logs.get("/cdf", at="-1,21")["cdf"] == pytest.approx([0, 2 / 3])


@pytest.mark.parametrize("options", [{}, {"kernels": 3}, {"bandwidth": "0.5,2"}])
def test_the_exported_mixture_gives_the_served_density(options):
    expected = exported_pdf(PLANE.get("/mixture", **options), POINTS)
    assert PLANE.post("/pdf", {"points": POINTS}, **options)["pdf"] == pytest.approx(expected)
    assert PLANE.get("/pdf", at=["0,0", "1,.5"], **options)["pdf"] == pytest.approx(expected[:2])


def test_a_sparse_answer_says_how_far_it_is_from_the_estimate():
    sparse = PLANE.get("/mixture", kernels=3)
    assert len(sparse["weights"]) == sparse["sparse"]["kernels"] <= 3
    assert 0 < sparse["sparse"]["distance"] < 0.1
    median = PLANE.get("/quantiles", column="a", q=0.5, kernels=3)
    assert median["values"] == pytest.approx([0], abs=0.1)
    assert median["sparse"]["method"] == "merged"
    assert "sparse" not in PLANE.get("/mixture")


def test_a_bad_point_gets_null_and_the_rest_an_answer():
    points = [[0, 0], [None, 1], ["NA", 1], [1e999, 0], [1e300, 0]]
    assert PLANE.post("/pdf", {"points": points})["pdf"][1:] == [None, None, None, 0]
    assert PLANE.post("/score", {"points": points})["tail"][1:] == [None, None, None, 0]
    assert PLANE.post("/score", {"points": []})["tail"] == []


def test_a_grid_holds_the_mass_and_its_marginal():
    both, one = (
        PLANE.get("/grid", column=["b", "a"], size=80),
        PLANE.get("/grid", column="b", size=80),
    )
    marginal = np.trapezoid(both["pdf"], both["axes"][1])
    assert marginal == pytest.approx(one["pdf"], abs=1e-4)
    assert np.trapezoid(marginal, both["axes"][0]) == pytest.approx(1, abs=1e-3)
    assert PLANE.get("/grid", column="a", size=3, lower=-1, upper=1)["axes"] == [[-1, 0, 1]]
    assert PLANE.get("/grid", column="b,a", size=80) == both


def test_a_grid_as_csv_keeps_formulas_as_text():
    odd = asker(ROWS[:50], [Column("=cmd()"), Column('a,"b"')])
    answer = msgspec.convert(odd.get("/grid", size=2), GridAnswer)
    lines = list(csv.reader(grid_csv(answer).splitlines()))
    assert lines[0] == ["'=cmd()", 'a,"b"', "pdf"]
    assert list(map(float, lines[2])) == [answer.axes[0][0], answer.axes[1][1], answer.pdf[0][1]]


def test_quantiles_describe_the_data_unless_smoothing_is_asked_for():
    ask = {"column": "a", "q": ["0.01,0.5", "0.975"], "bandwidth": 1}
    exact = np.quantile(ROWS[:, 0], [0.01, 0.5, 0.975])
    assert PLANE.get("/quantiles", **ask)["values"] == pytest.approx(exact, abs=0.03)
    smooth = PLANE.get("/quantiles", smooth="true", **ask)["values"]
    assert smooth == pytest.approx(exact * np.sqrt(2), abs=0.05)


def test_a_box_holds_its_share_of_the_rows():
    share = ((ROWS[:, 0] >= 0) & (ROWS[:, 0] <= 1) & (ROWS[:, 1] <= 0.5)).mean()
    box = {"lower": [0, None], "upper": [1, 0.5]}
    assert PLANE.post("/probability", box)["probability"] == pytest.approx(share, abs=0.004)
    assert PLANE.post("/probability", {"upper": [np.inf, None]})["probability"] == 1
    assert PLANE.post("/probability", {"lower": [9, 0]})["probability"] == 0


@pytest.mark.parametrize("smooth", ["false", "true"])
def test_an_arc_may_pass_through_zero(smooth):
    headings = asker([356, 358, 2, 4, 180], [Column("x", period=360)], bandwidth=1.0)
    for lower, upper, share in [(350, 10, 0.8), (-10, 10, 0.8), (10, 350, 0.2), (0, 360, 1)]:
        answer = headings.post("/probability", {"lower": [lower], "upper": [upper]}, smooth=smooth)
        assert answer["probability"] == pytest.approx(share)


def test_given_conditions_every_query():
    given, truth = {"given.b": 1}, stats.norm(0.8, 0.6)
    values = PLANE.get("/quantiles", q="0.1,0.5,0.9", **given)["values"]
    assert values == pytest.approx(truth.ppf([0.1, 0.5, 0.9]), abs=0.06)
    assert PLANE.get("", **given)["mean"] == pytest.approx([0.8], abs=0.05)
    assert np.mean(PLANE.get("/draw", n=2000, seed=1, **given)["samples"]) == pytest.approx(
        0.8, abs=0.06
    )
    assert PLANE.post("/score", {"points": [2]}, **given)["tail"] == pytest.approx([0.05], abs=0.02)
    expected = exported_pdf(PLANE.get("/mixture", **given), 0.5)
    assert PLANE.get("/pdf", at=0.5, **given)["pdf"] == pytest.approx([expected])


def test_a_seed_repeats_the_draws():
    draws = [PLANE.get("/draw", n=3, seed=seed)["samples"] for seed in (1, 1, 10**30)]
    assert draws[0] == draws[1] != draws[2]


def test_a_label_picks_its_class_and_none_takes_every_row():
    labelled = asker([1, 1, 5, 9], labels=["x", "x", "y", None])
    assert labelled.get("")["class_counts"] == {"x": 2, "y": 1}
    assert (labelled.get("")["count"], labelled.get("", label="z")["count"]) == (4, 0)
    assert labelled.get("/quantiles", q=1, label="y")["values"] == [5]
    with pytest.raises(NoDataError, match="label 'z'"):
        labelled.get("/quantiles", label="z")


@pytest.mark.parametrize(
    ("path", "parameters", "cause"),
    [
        ("/quantiles", {"column": "a", "q": 2}, "from 0 to 1"),
        ("/quantiles", {"column": "a", "q": "nan"}, "from 0 to 1"),
        ("/quantiles", {"column": "a", "q": "half"}, "`q` must be numbers"),
        ("/quantiles", {"column": "a", "q": [0.5] * 1001}, "1000"),
        ("/quantiles", {}, "`column` is missing; choose from 'a', 'b'"),
        ("/quantiles", {"column": "z"}, "unknown column 'z'"),
        ("/quantiles", {"colum": "a"}, "unknown parameter 'colum'.*column"),
        ("/quantiles", {"column": "a", "smooth": "maybe"}, "true or false"),
        ("/pdf", {}, "missing `at`. A point"),
        ("/pdf", {"at": "1,2,3"}, "3 values for the columns"),
        ("", {"scope": "world"}, "baseline"),
        ("", {"scope": ["local", "live"]}, "twice"),
        ("", {"bandwidth": "best"}, "auto, adaptive, scott"),
        ("", {"bandwidth": 0}, "positive"),
        ("", {"bandwidth": "1,2,3"}, "3 values for 2 columns"),
        ("", {"kernels": 0}, "kernels"),
        ("", {"given.z": 0}, "unknown column 'z'"),
        ("", {"given.a": "inf"}, "given"),
        ("", {"given.a": 0, "given.b": 0}, "every column"),
        ("/grid", {"column": ["a", "a"]}, "different"),
        ("/grid", {"size": 513}, "512 at most"),
        ("/grid", {"column": "a", "lower": 2, "upper": 1}, "below"),
        ("/draw", {"n": limits.MAX_DRAWS + 1}, "100000"),
    ],
)
def test_an_impossible_query_is_refused_with_the_cause(path, parameters, cause):
    with pytest.raises(InputError, match=cause):
        PLANE.get(path, **parameters)


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/probability", {"lower": [0]}, "1 values for the columns"),
        ("/probability", {"lower": [1, 0], "upper": [0, 1]}, "above `upper` in column 'a'"),
        ("/probability", {"lower": [np.nan, 0]}, "NaN"),
        ("/score", {"points": [[1, 2], [3]]}, "row 2"),
        ("/pdf", {"points": [None] * (limits.MAX_POINTS + 1)}, "over the limit"),
    ],
)
def test_an_impossible_body_is_refused_with_the_cause(path, body, cause):
    with pytest.raises(InputError, match=cause):
        PLANE.post(path, body)


def test_too_much_work_is_refused_with_a_size_that_fits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUERY_WORK", 2 * PLANE.model.kde(Choice()).density.cost)
    with pytest.raises(LimitError, match="at most 2 at a time"):
        PLANE.post("/pdf", {"points": POINTS})


@pytest.mark.parametrize(
    ("name", "parameters"), [("pdf", {"at": 1}), ("quantiles", {"q": 0.5}), ("cdf", {"at": 1})]
)
def test_a_small_query_is_quick_once_its_work_is_cached(name, parameters):
    query, subjects = QUERIES[name], asker([1, 2, 3]).subjects
    parsed = query.parse_parameters(pairs_of(parameters))
    assert not query.is_quick(subjects, parsed, None)
    query.run(subjects, parsed, None)
    assert query.is_quick(subjects, parsed, None)
    other = query.parse_parameters(pairs_of({**parameters, "kernels": 2}))
    assert not query.is_quick(subjects, other, None)


def test_threads_share_a_model_whose_cache_forgets_the_oldest():
    shared = asker([0])

    def height(width):
        return shared.get("/pdf", at=0, bandwidth=width)["pdf"][0] * width

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(height, range(1, 101))) == pytest.approx([stats.norm.pdf(0)] * 100)
    assert shared.model.cached(Choice(bandwidth=(1.0,))) is None


def test_an_empty_stream_has_a_summary_and_nothing_else():
    empty = Asker(QueriedStream("s", model_of([1]).definition, {}))
    assert (empty.get("")["count"], empty.get("")["mean"]) == (0, None)
    for path in ("/mixture", "/grid", "/quantiles", "/draw", "/drift"):
        with pytest.raises(NoDataError, match="push samples"):
            empty.get(path)


def test_everyday_queries_leave_scipy_unimported(pytestconfig):
    script = """
import sys, numpy
from tests.support.answering import asker
ask = asker(numpy.random.default_rng(0).normal(size=1000))
ask.get(""), ask.get("/pdf", at=0), ask.get("/quantiles"), ask.get("/grid"), ask.get("/drift")
ask.post("/score", {"points": [0]})
sys.exit("scipy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=pytestconfig.rootpath).returncode == 0


def test_every_shape_has_a_schema():
    shapes = {s for q in QUERIES.values() for s in (q.parameters, q.body, q.answer) if s}
    assert {s.__name__ for s in shapes} <= set(msgspec.json.schema_components(shapes)[1])
