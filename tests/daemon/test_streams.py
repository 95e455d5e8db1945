import csv

import numpy as np
import pytest

from dkde_node import _limits as limits
from tests.support.nodes import settled, wait_for

pytestmark = pytest.mark.processes


def test_other_columns_are_refused_while_the_stream_holds_data(node):
    node.define(["a"], "fixed")
    node.define(["b"], "fixed")
    node.push([1, 2], "fixed")
    answer = node.request("PUT", "/v1/streams/fixed", {"columns": [{"name": "c"}]})
    assert (answer.status, "delete the stream first" in answer.detail) == (409, True)
    assert node.define(["b"], "fixed", bandwidth=3)["local_count"] == 2
    assert node.query("", "fixed")["bandwidth"] == [3]


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({}, "columns"),
        ({"columns": []}, "length >= 1"),
        ({"columns": [{"name": str(n)} for n in range(17)]}, "length <= 16"),
        ({"columns": [{"name": "a"}, {"name": "a"}]}, "two columns are named"),
        ({"columns": [{"name": "a", "lower": 2, "upper": 1}]}, "`lower` below `upper`"),
        ({"columns": [{"name": "a"}], "window": 5}, "unknown field `window`"),
        ({"columns": [{"name": "a"}], "window_s": -5}, "window_s"),
    ],
)
def test_a_bad_definition_is_refused_with_its_cause(node, definition, cause):
    answer = node.request("PUT", "/v1/streams/wrong", definition)
    assert (answer.status, cause in answer.detail) == (422, True)
    assert node.request("GET", "/v1/streams/wrong").status == 404


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/v1/streams/absent/pdf?at=1", 404, "'absent'"),
        ("DELETE", "/v1/streams/absent", 404, "'absent'"),
        ("GET", "/v1/streams/a%20b", 422, "not a stream name"),
        ("GET", "/v1/streams/%ff%0a", 422, "not a stream name"),
        ("GET", "/v2/node", 404, "/openapi.json"),
        ("POST", "/v1/node", 405, "takes GET"),
        ("POST", "/v1/join", 422, "not JSON"),
    ],
)
def test_every_error_is_a_problem_document(node, method, path, status, cause):
    answer = node.request(method, path)
    assert (answer.status, answer.json["status"], cause in answer.detail) == (status, status, True)


def test_a_stream_is_answered_locally_until_it_is_in_a_round(cluster):
    slow = cluster.start("--cycle", 60)
    slow.push([1, 2, 3])
    summary = slow.query()
    assert (summary["scope"], summary["round"], summary["converged"]) == ("local", None, False)
    assert (slow.request("GET", "/healthz").status, slow.request("GET", "/readyz").status) == (
        200,
        503,
    )
    assert slow.metric("dkde_count", scope="cluster") is None


def test_a_deleted_stream_dies_out_and_its_name_is_free_at_once(node):
    node.push([1, 2], "passing")
    settled([node], 2, "passing")
    assert node.request("GET", "/readyz").status == 200
    assert node.ok("DELETE", "/v1/streams/passing")["dropped"] == 2
    assert node.push([[1, 2]], "passing")["accepted"] == 1
    node.ok("DELETE", "/v1/streams/passing")
    assert wait_for(lambda: node.request("GET", "/v1/streams/passing").status == 404)


def test_a_baseline_stays_as_it_was_frozen(node):
    node.define(["a", "b"], "watched")
    assert node.request("PUT", "/v1/streams/watched/baseline").status == 409
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    node.push(rows[:1000], "watched")
    assert "no baseline" in node.request("GET", "/v1/streams/watched", scope="baseline").detail
    assert node.ok("PUT", "/v1/streams/watched/baseline")["count"] == pytest.approx(1000)
    node.push(rows[1000:] + np.array([0, 3]), "watched")
    settled([node], 2000, "watched")
    assert node.query("", "watched", scope="baseline")["count"] == pytest.approx(1000)
    drift = node.query("/drift", "watched", against="baseline")["by_column"]
    assert drift["a"] < 0.1 < 0.35 < drift["b"]
    node.ok("DELETE", "/v1/streams/watched/baseline")
    assert node.request("GET", "/v1/streams/watched", scope="baseline").status == 409


def test_no_light_kernel_and_no_exact_extreme_leaves_by_any_route(node):
    rows = [*np.random.default_rng(0).normal(50, 5, 199).tolist(), 987.654]
    node.define(["salary"], "coarse", min_kernel_weight=10)
    node.push(rows, "coarse")
    settled([node], 200, "coarse")
    node.ok("PUT", "/v1/streams/coarse/baseline")
    for scope in ("local", "live", "cluster", "baseline"):
        mixture = node.query("/mixture", "coarse", scope=scope)
        assert min(mixture["weights"]) * mixture["count"] >= 10 - 1e-9
        assert node.query("", "coarse", scope=scope)["max"] != [987.654]
        assert node.query("/quantiles", "coarse", scope=scope, q=1)["values"] != [987.654]


def test_a_grid_comes_as_csv_with_formulas_left_as_text(node):
    node.push([1, 2, 3], "sheet", columns=["=1+1"])
    path = "/v1/streams/sheet/grid?size=5"
    by_header = node.request("GET", path, headers={"Accept": "text/csv"})
    assert by_header.body == node.request("GET", f"{path}&format=csv").body
    header, *rows = csv.reader(by_header.body.decode().splitlines())
    assert (header, len(rows)) == (["'=1+1", "pdf"], 5)


def test_one_stream_past_the_limit_is_refused_across_the_cluster(cluster):
    first, second = cluster.start_many(2, "--cycle", 0.2)
    for number in range(limits.MAX_STREAMS):
        first.define(["x"], f"s{number}")
    wait_for(lambda: len(second.get("/v1/streams")["streams"]) == limits.MAX_STREAMS)
    for node in (first, second):
        answer = node.request("PUT", "/v1/streams/more", {"columns": [{"name": "x"}]})
        assert (answer.status, "at most 500 streams" in answer.detail) == (413, True)
    assert second.push([1], "s7")["accepted"] == 1
    first.ok("DELETE", "/v1/streams/s0")
    assert first.define(["x"], "more")["held"]
