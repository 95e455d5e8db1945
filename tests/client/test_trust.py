"""Intervals, reasons, counts and missing cells, through a real node and its snapshot."""

import numpy as np
import pandas as pd
import pytest

from dkde_node import AnswerWarning
from tests.support.known_truths import pairs
from tests.support.missing_cells import WITH_A_GAP

ROWS = pairs(np.random.default_rng(0), 400)
NUMBERS = {
    name: c for name, c in WITH_A_GAP.items() if name not in ("durations", "times in a zone")
}


@pytest.fixture
def filled(stream):
    stream.define(["a", "b"], missing="keep")
    stream.push(ROWS, labels=np.where(ROWS[:, 0] > 0, "up", "down"))
    return stream


def test_a_stream_and_its_snapshot_give_the_routes_intervals(filled, node):
    rest = node.query("/quantiles", filled.name, q="0.5,0.999", column="a", interval=0.95)
    for source in filled, filled.snapshot():
        with pytest.warns(AnswerWarning, match="too few"):
            found = source.quantiles([0.5, 0.999], "a", interval=0.95)
        assert found.lower.tolist() == rest["lower"]
        assert found.upper.tolist() == [rest["upper"][0], np.inf]
        share, lower, upper = source.probability({"a": 0}, interval=0.95)
        assert lower < share < upper
        assert source.cdf(0, "a", interval=0.95).upper == pytest.approx(1 - lower)
    table = filled.quantiles(0.5, "a", interval=0.9, by="label")
    alone = filled.quantiles(0.5, "a", interval=0.9, label=table["label"][0])
    assert [table[name][0] for name in ("p50", "lower(p50)", "upper(p50)")] == list(alone)


def test_a_stream_and_its_snapshot_explain_points_with_gaps(filled):
    points = pd.DataFrame({"b": [9, 0, None], "a": [0, -9, 1]}, dtype="Float64")
    for source in filled, filled.snapshot():
        found = source.score(points, explain=True)
        assert found.culprits.tolist() == ["b", "a", "a"]
        assert found.tail[2] == pytest.approx(0.32, abs=0.07)
        classes = source.classify(points, explain=True)
        assert classes.labels[2] == "up"
        np.testing.assert_array_equal(classes.explanation.by_column["b"], found.by_column["b"])


def test_a_frequency_table_with_counts_answers_as_its_rows_do(client, stream):
    rows = 2 * (np.random.default_rng(0).normal(100, 10, 5000) / 2).round()
    values, counts = np.unique(rows, return_counts=True)
    expanded = client.stream(f"{stream.name}-rows")
    expanded.push(rows)
    assert stream.push(pd.DataFrame({"ms": values, "n": counts}), counts="n").accepted == len(
        values
    )
    assert stream.summary().count == 5000
    assert stream.summary().bandwidth == pytest.approx(expanded.summary().bandwidth)
    assert stream.score([130]) == pytest.approx(expanded.score([130]))
    np.testing.assert_allclose(stream.cdf(90, interval=0.95), expanded.cdf(90, interval=0.95))


@pytest.mark.parametrize("cells", NUMBERS.values(), ids=NUMBERS)
def test_a_missing_cell_is_missing_in_every_role(stream, cells):
    assert stream.push(cells).reasons == {"missing": 1}
    assert stream.push([5, 6, 7], weights=cells).reasons == {"bad_weight": 1}
    assert stream.push([5, 6, 7], counts=cells).reasons == {"bad_count": 1}
    assert stream.push([5, 6, 7], labels=cells).reasons == {"missing_label": 1}
    assert (stream.summary().classes, stream.summary().max) == (["1", "2"], [6])
    assert np.isnan(stream.score(cells)).tolist() == [False, False, True]


def test_masked_rows_in_a_list_masked_tags_and_masked_times_are_missing(stream):
    stream.define(["a", "b"], tags="t", window_s=3600)
    rows = list(np.ma.masked_equal([[1, 2], [3, 9999]], 9999))
    tags = {"t": np.ma.masked_equal(["hidden", "x"], "hidden")}
    assert stream.push(rows, tags=tags).reasons == {"missing": 1}
    assert stream.summary().tags == {"t": {}}
    times = np.ma.array([np.datetime64("now")] * 2, mask=[False, True])
    assert stream.push([[1, 2], [3, 4]], times=times).reasons == {"bad_time": 1}


@pytest.mark.parametrize(
    ("kind", "body", "more"),
    [
        ("text/csv", "id,B,a\nx,9,0\ny,,1\n", {}),
        ("text/plain", "0 9\n1 NA\n", {}),
        ("text/csv", "p;q\n0;9,0\n1;-200\n", {"columns": "p,q", "missing": "-200"}),
        ("application/x-ndjson", '{"b": 9, "a": 0}\n{"a": 1}\n', {}),
    ],
)
def test_points_may_come_as_a_table(filled, node, kind, body, more):
    for route, fields in ("score", {}), ("classify", {"priors": "equal"}):
        path = f"/v1/streams/{filled.name}/{route}"
        wanted = node.ok("POST", path, {"points": [[0, 9], [1, None]], "explain": True, **fields})
        found = node.request(
            "POST", path, body.encode(), {"Content-Type": kind}, explain="true", **fields, **more
        ).json
        assert found | {"warnings": []} == wanted | {"warnings": []}


def test_a_table_with_other_columns_is_refused_by_name(filled, node):
    path = f"/v1/streams/{filled.name}/score"
    found = node.request("POST", path, b"a,z\n1,2\n", {"Content-Type": "text/csv"})
    assert found.status == 422
    assert "['a', 'b']" in found.detail
