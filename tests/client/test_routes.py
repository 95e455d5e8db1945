"""Each method against a real node, and against an answer worked out without it."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import dkde_node
from dkde_node import Client, Column, InputError, NoDataError, Stream
from dkde_node._api.routes import OTLP_PATHS, ROUTES
from tests.support.nodes import settled, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("client-routes")]

ROWS = np.random.default_rng(0).normal([0, 50], [1, 5], (100, 2))
WIDTHS = [0.5, 2]
RENAMED = {
    "health": "healthy",
    "readiness": "ready",
    "samples": "push",
    "freeze": "freeze_baseline",
    "thaw": "drop_baseline",
    "pdf_batch": "pdf",
}


def kde(points):
    return norm.pdf(np.asarray(points)[:, None], ROWS, WIDTHS).prod(axis=2).mean(axis=1)


@pytest.fixture
def pair(stream):
    stream.define(["a", "b"], bandwidth=np.array(WIDTHS))
    stream.push(ROWS)
    return stream


def test_every_route_has_a_method():
    for route in (own for own in ROUTES if own.path not in OTLP_PATHS):  # SDKs call those
        assert hasattr(Stream if "{" in route.path else Client, RENAMED.get(route.name, route.name))


def test_densities_are_the_kde_of_the_rows(pair):
    points = ROWS[:7] + 0.3
    np.testing.assert_allclose(pair.pdf(points), kde(points))
    np.testing.assert_allclose(pair.logpdf(points), np.log(kde(points)))
    np.testing.assert_allclose(pair.mixture().pdf(points), kde(points))
    grid = pair.grid(["a", "b"], size=3, lower=[-1, 45], upper=[1, 60])
    np.testing.assert_allclose(grid.pdf[0, 2], kde([[grid.axes[0][0], grid.axes[1][2]]])[0])


def test_quantiles_cdf_and_boxes_describe_the_rows(pair):
    assert pair.quantiles([[0], [1]], "b").tolist() == [[ROWS[:, 1].min()], [ROWS[:, 1].max()]]
    levels = np.linspace(0.1, 0.9, 1500)  # more than one request takes
    np.testing.assert_allclose(pair.cdf(pair.quantiles(levels, "a"), "a"), levels)
    smoothed = norm.cdf(0, ROWS[:, 0], WIDTHS[0]).mean()
    assert pair.cdf(0, "a", smooth=True) == pytest.approx(smoothed)
    assert pair.probability(upper={"a": 0}, smooth=True) == pytest.approx(smoothed)
    assert pair.probability([None, 50], [np.inf, None]) == pytest.approx(
        np.mean(ROWS[:, 1] >= 50), abs=0.011
    )
    assert pair.summary().mean == pytest.approx(ROWS.mean(axis=0))


def test_draws_repeat_by_seed_but_not_across_requests(stream):
    stream.push(ROWS[:, 1])
    drawn = stream.draw(100_010, seed=1)
    assert drawn.shape == (100_010, 1)
    assert len(np.unique(drawn)) == len(drawn)
    assert drawn.mean() == pytest.approx(ROWS[:, 1].mean(), abs=0.1)
    assert stream.draw(3, seed=1).tolist() == stream.draw(3, seed=1).tolist()


def test_points_come_as_arrays_frames_and_dicts(pair):
    frame = pd.DataFrame({"note": ["x"], "B": [52], "a": [0.5]})
    ways = [[0.5, 52], [[0.5, 52]], frame, frame.iloc[0], {"b": 52, "a": 0.5}]
    for points in (*ways, frame.to_dict("records"), frame.to_records()):
        np.testing.assert_allclose(pair.pdf(points), kde([[0.5, 52]]))
    with pytest.raises(InputError, match="'a', 'b' are needed"):
        pair.pdf(frame[["a"]])


def test_a_bad_point_gets_nan_and_keeps_its_place_in_a_long_batch(pair):
    points = np.tile([0.0, 50], (20_002, 1))
    points[20_000], points[20_001] = [np.nan, 50], [9, 50]
    tails = pair.score(points)
    assert np.flatnonzero(np.isnan(tails)).tolist() == [20_000]
    assert tails[-1] < 0.01 < tails[0]
    assert pair.score(np.empty((0, 2))).shape == (0,)


def test_out_of_bounds_has_no_density(stream):
    stream.define([Column("x", lower=0)])
    stream.push([1, 2, 3])
    assert stream.logpdf([-1, None]).tolist() == pytest.approx([-np.inf, np.nan], nan_ok=True)


def test_a_frame_gives_its_columns_labels_and_weights_and_bad_rows_are_counted(stream):
    frame = pd.DataFrame(
        {
            "x": pd.array([0, 100, None, 5, 5], dtype="Int64"),
            "y": [1, 1, 1, np.inf, 1],
            "site": pd.Categorical(["a", "b", "a", "a", None]),
            "n": [9, 1, 1, 1, 1],
        }
    )
    receipt = stream.push(frame, labels="site", weights="n")
    assert receipt.reasons == {"missing": 1, "non_finite": 1, "missing_label": 1}
    summary = stream.summary()
    assert (summary.definition.names, summary.class_counts) == (["x", "y"], {"a": 9, "b": 1})
    assert stream.push(frame[["site", "y", "x"]].head(1)).accepted == 1


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (pd.DataFrame({"when": pd.to_datetime(["2020-01-01"])}), {}, "'when' holds no plain"),
        (pd.DataFrame({"site": ["a"]}), {}, "'site' holds no plain"),
        ([[1, 2], [3]], {}, "differ in length"),
        ([1, 2], {"weights": [1]}, "1 `weights` for 2 rows"),
        ({"x": [1]}, {"labels": "site"}, "no column 'site'"),
        (np.zeros((2, 2, 2)), {}, "shape"),
    ],
)
def test_data_that_makes_no_rows_is_refused_with_the_cause(stream, samples, options, cause):
    with pytest.raises(InputError, match=cause):
        stream.push(samples, **options)


def test_replace_spans_requests(stream):
    stream.push([1000])
    assert stream.push(np.ones(50_001), replace=True).accepted == 50_001
    assert stream.summary(scope="local").count == 50_001


def test_classify_follows_bayes_rule(stream):
    stream.push([0, 0, 0, 2], labels=np.array([1, 1, 1, 2]))
    found = stream.classify([1, np.nan, 2], bandwidth=1, priors="equal")
    assert (found.classes, found.labels[1:].tolist()) == (("1", "2"), [None, "2"])
    np.testing.assert_allclose(found.posteriors[:2], [[0.5, 0.5], [np.nan, np.nan]])
    assert stream.summary(label=2.0).count == 1


def test_baseline_drift_and_delete(pair):
    assert pair.freeze_baseline().count == 100
    pair.push(ROWS + np.array([0, 100]))
    assert pair.drift("baseline", scope="local").by_column["b"] == pytest.approx(0.5, abs=0.01)
    pair.drop_baseline()
    with pytest.raises(NoDataError, match="no baseline"):
        pair.drift("baseline")
    assert pair.delete().dropped == 200


def test_a_node_joins_pools_and_leaves(cluster):
    nodes = [cluster.launch(), cluster.launch()]
    first, second = (Client(node.wait_until_listening().address) for node in nodes)
    assert first.join(nodes[1].address).joined
    first.stream().push([1, 2])
    second.stream().push([3])
    settled(nodes, 3)
    assert (first.healthy(), first.ready()) == (True, True)
    assert [peer.id for peer in first.peers()] == [second.node().id]
    assert [(s.name, s.local_count) for s in first.streams()] == [("default", 2)]
    answer = first.stream().query("quantiles", q=[0.5])
    assert (answer.values, answer.nodes, answer.scope) == (pytest.approx([2]), 2, "cluster")
    assert "dkde_nodes 2" in first.metrics()
    second.leave()
    wait_for(lambda: not second.healthy())


def test_every_public_name_can_be_imported():
    assert all(getattr(dkde_node, name) for name in dkde_node.__all__)
