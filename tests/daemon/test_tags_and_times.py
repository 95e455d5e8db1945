import time
from datetime import UTC, datetime

import pytest

from tests.support.incident import holding
from tests.support.nodes import wait_for

pytestmark = pytest.mark.processes


def refusal(node, stream, body, **parameters):
    answer = node.request("POST", f"/v1/streams/{stream}/samples", body, **parameters)
    return answer.status, answer.detail


def test_a_stream_that_nobody_defined_takes_the_tags_of_its_rows(lone_node):
    lone_node.push([1], "open")
    lone_node.push([2, 3], "open", tags={"route": ["/a", None], "status": 200})
    summary = lone_node.query("", "open", by="route")
    assert summary["tags"] == {"route": {"/a": 1}, "status": {"200": 2}}
    groups = [(group["tags"]["route"], group["mean"]) for group in summary["groups"]]
    assert groups == [(None, [2]), ("/a", [2])]


def test_tags_can_be_added_to_a_stream_with_data_and_are_never_taken_away(lone_node):
    lone_node.define(["ms"], "grown", tags=["route"])
    lone_node.push([1, 2], "grown", tags={"route": "/a"})
    status, detail = refusal(lone_node, "grown", {"samples": [9], "tags": {"version": "v2"}})
    assert (status, "define it again" in detail) == (422, True)
    assert lone_node.define(["ms"], "grown", tags=["version"])["tags"] == ["version", "route"]
    lone_node.push([9], "grown", tags={"version": "v2"})
    assert lone_node.query("", "grown", **{"where.version": ""})["max"] == [2]


def test_labels_and_tags_do_not_disturb_each_other(lone_node):
    tags = {"site": ["x", "y", "x", "y"]}
    lone_node.push([1, 2, 30, 40], "both", labels=["low", "low", "high", "high"], tags=tags)
    assert lone_node.query("", "both")["class_counts"] == {"high": 2, "low": 2}
    assert lone_node.query("", "both", label="high", **{"where.site": "y"})["mean"] == [40]
    groups = lone_node.query("/quantiles", "both", by="label", q=1)["groups"]
    assert {group["tags"]["label"]: group["values"] for group in groups} == {
        "low": [2],
        "high": [40],
    }


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tags": {"a": ["x"]}}, "1 values of the tag 'a' for 2 rows"),
        ({"tags": {"a,b": "x"}}, "rename it"),
        ({"tags": {"": "x"}}, "a tag's name"),
        ({"tags": dict.fromkeys("abcdefghi", "x")}, "at most 8"),
        ({"tags": ["a"]}, "tags"),
        ({"times": [1]}, "1 `times` for 2 rows"),
        ({"times": [[1], [2]]}, "times"),
    ],
)
def test_malformed_tags_and_times_change_nothing(lone_node, fields, cause):
    status, detail = refusal(lone_node, "malformed", {"samples": [1, 2], **fields})
    assert (status in (413, 422), cause in detail) == (True, True), detail
    assert lone_node.request("GET", "/v1/streams/malformed").status == 404


def test_a_row_with_a_bad_time_is_counted_by_its_fault(node):
    node.define(["ms"], "timed", history_s=3600, window_s=600)
    now = time.time()
    half_an_hour_ago = datetime.fromtimestamp(now - 1800, UTC).isoformat()
    times = [now - 5, half_an_hour_ago, now - 4000, now * 1000, None, "2026-12-23T04:26:41", "soon"]
    receipt = node.push([1, 2, 3, 4, 5, 6, 7], "timed", times=times)
    assert receipt["reasons"] == {"too_old": 1, "in_future": 1, "bad_time": 3}
    holding([node], 2, "timed", last=3600)
    assert node.query("", "timed")["mean"] == [1]
    assert node.query("", "timed", ago=900, last=2700)["mean"] == [2]
    assert node.query("", "timed", scope="local")["count"] == 1


def test_a_late_row_leaves_a_plain_window_by_its_own_time(lone_node):
    lone_node.define(["ms"], "windowed", window_s=1000)
    now = time.time()
    receipt = lone_node.push([1, 2, 3], "windowed", times=[now, now - 995, now - 1005])
    assert (receipt["accepted"], receipt["reasons"]) == (2, {"too_old": 1})
    wait_for(lambda: lone_node.query("", "windowed")["count"] == 1)


def test_rows_from_before_a_stream_had_history_join_it_once(node):
    node.push([1, 2, 3], "converted")
    node.define(["value"], "converted", history_s=3600)
    node.push([4], "converted")
    (summary,) = holding([node], 4, "converted", last=600)
    assert summary["mean"] == [2.5]


def test_history_is_not_replaced_but_deleted_everywhere(node):
    node.define(["ms"], "kept", history_s=3600)
    node.push([1, 2], "kept")
    holding([node], 2, "kept")
    status, detail = refusal(node, "kept", {"samples": [5]}, replace="true")
    assert (status, "everywhere=true" in detail) == (409, True)
    assert node.ok("DELETE", "/v1/streams/kept", everywhere="true")["dropped"] == 2
    node.define(["ms"], "kept", history_s=3600)
    node.push([5], "kept")
    assert holding([node], 1, "kept")[0]["mean"] == [5]


def test_everywhere_is_refused_where_it_could_not_be_kept(lone_node):
    lone_node.push([1], "plain")
    answer = lone_node.request("DELETE", "/v1/streams/plain", everywhere="true")
    assert (answer.status, "on each node" in answer.detail) == (422, True)
    assert lone_node.query("", "plain")["count"] == 1


def test_tags_history_and_a_baseline_outlive_a_crash(cluster, tmp_path):
    node = cluster.start("--data-dir", tmp_path)
    node.define(["ms"], tags=["route"], history_s=3600)
    node.push([1, 2, 30], tags={"route": ["/a", "/a", "/é\n<b>"]})
    holding([node], 3)
    node.ok("PUT", "/v1/streams/default/baseline")
    node.push([40], tags={"route": "/a"})
    node.kill()
    node = cluster.start("--data-dir", tmp_path)
    assert holding([node], 4)[0]["tags"] == {"route": {"/a": 3, "/é\n<b>": 1}}
    assert node.query(scope="baseline", **{"where.route": "/a"})["mean"] == [1.5]
    assert node.query(scope="local", last=600)["count"] == 4
    assert node.warnings == ""
