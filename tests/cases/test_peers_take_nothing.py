"""Whatever a peer defines, holds or is set to, a node keeps what it has acknowledged."""

import time

import numpy as np
import pytest

from tests.monitoring.statsd_port import send
from tests.support.nodes import dkde, settled, wait_for

pytestmark = pytest.mark.processes


def local(node, suffix="", stream="default", **parameters):
    return node.query(suffix, stream, scope="local", **parameters)


def follows(node, field, value):
    wait_for(lambda: local(node)["definition"].get(field) == value)


def test_a_window_defined_on_another_node_hides_rows_and_deletes_none(cluster, tmp_path):
    other = cluster.start()
    keeper = cluster.start("--data-dir", tmp_path, seed=other)
    keeper.push(np.arange(500))
    settled([other], 500, members=2)

    other.define(["value"], window_s=0.5)
    wait_for(lambda: local(keeper)["count"] == 0)
    warnings = local(keeper)["warnings"]
    keeper.push([7])  # a commit, under the short window
    keeper.kill()
    keeper = cluster.start("--data-dir", tmp_path, seed=other)
    wait_for(lambda: local(keeper)["count"] == 0)

    other.define(["value"])
    follows(keeper, "window_s", None)
    assert local(keeper)["count"] == 500
    assert "500 rows on this node are older" in warnings[0]

    keeper.define(["value"], window_s=0.5)
    keeper.define(["value"])
    assert local(keeper)["count"] == 0


@pytest.mark.slow
def test_no_peer_lowers_the_floor_under_which_rows_were_taken(cluster, tmp_path):
    other = cluster.start()
    other.define(["value"], min_kernel_weight=10)
    rows = np.random.default_rng(0).normal(size=60)
    np.savetxt(tmp_path / "rows.csv", rows, header="value", comments="")
    options = "--data-dir", tmp_path / "site", "--load", tmp_path / "rows.csv"
    site = cluster.start(*options, seed=other)
    settled([other], 60, members=2)

    def lightest(node, scope):
        mixture = node.query("/mixture", scope=scope)
        return min(mixture["weights"]) * mixture["count"]

    other.define(["value"])
    follows(site, "min_kernel_weight", None)
    assert lightest(site, "local") > 9.99
    site.kill()
    site = cluster.start(*options, seed=other)  # the file is read again, under the new definition
    site.push([1000])
    assert settled([other], 61, members=2)[0]["max"] != [1000]
    assert lightest(other, "cluster") > 9.9
    assert "min_kernel_weight of 10" in local(site)["warnings"][0]

    site.define(["value"])
    assert lightest(site, "local") == pytest.approx(1)


def test_a_timed_local_answer_says_that_it_lacks_the_rows_under_an_earlier_floor(cluster):
    other = cluster.start()
    other.define(["value"], history_s=3600, min_kernel_weight=10)
    site = cluster.start(seed=other)
    wait_for(lambda: site.get("/v1/streams")["streams"])
    site.push(list(range(60)))
    other.define(["value"], history_s=3600)
    follows(site, "min_kernel_weight", None)
    site.push([1000])
    assert local(site)["count"] == pytest.approx(61)
    timed = site.query("/quantiles", q=0.5, scope="local", last=600)
    assert (timed["count"], timed["converged"]) == (1, False)
    assert "earlier min_kernel_weight" in timed["warnings"][0]
    told = dkde("quantiles", "--node", site.url, "--scope", "local", "--last", 600).stderr
    assert "earlier min_kernel_weight" in told
    assert "no finished round" not in told


@pytest.mark.slow
def test_a_flood_of_labels_or_streams_leaves_the_heavy_data_whole(cluster):
    pace = "--cycle", 2, "--round-cycles", 5  # an exchange of 1,500 mixtures takes a while
    heavy, flood = cluster.start(*pace), cluster.start(*pace)
    heavy.push([500] * 3000, "latency", labels=["video", "wallet"] * 1500)
    heavy.push([5] * 1000, "zone")
    flood.push([1] * 1000, "latency", labels=[f"/a/{n}" for n in range(1000)])
    for number in range(499):
        flood.push([1], f"a{number}")
    flood.ok("POST", "/v1/join", {"address": heavy.address})

    for summary in settled([heavy, flood], 4000, "latency", timeout_s=150):
        assert summary["class_counts"]["video"] == pytest.approx(1500, rel=0.002)
        assert "more labels than the limits allow" in summary["warnings"][0]
    assert flood.query("/quantiles", "latency", q=0.5)["values"] == [500]
    settled([heavy, flood], 1000, "zone", timeout_s=150)
    assert "leaves out" in heavy.warnings


def test_statsd_samples_past_the_limit_of_labels_count_without_one(cluster):
    node = cluster.start("--statsd", "127.0.0.1:0", "--statsd-label", "route")
    lines = [f"t:10|ms|#route:/{n}" for n in range(1000)] + ["t:900|ms|#route:/slow"] * 100
    send(node, "\n".join(lines).encode())
    wait_for(lambda: local(node, stream="t")["count"] == 1100, 10)
    assert local(node, "/quantiles", "t", q=0.99)["values"] == [900]
    wait_for(lambda: "count without their label" in node.log)
    assert node.metric("dkde_unlabelled_rows_total") == 100


def test_loaded_rows_past_the_limit_of_labels_count_without_one(cluster, tmp_path):
    (tmp_path / "rows.csv").write_text("ms,route\n" + "".join(f"{n},/{n}\n" for n in range(1050)))
    node = cluster.start("--load", tmp_path / "rows.csv", "--label", "route")
    assert (local(node)["count"], len(local(node)["classes"])) == (1050, 1000)
    assert "50 rows" in node.log


@pytest.mark.slow
def test_a_streams_accuracy_does_not_depend_on_the_size_of_others(cluster):
    node = cluster.start("--cycle", 0.25)
    rng = np.random.default_rng(0)
    latencies = rng.lognormal(3, 1, 20_000)
    node.push(latencies, "alone")
    for number in range(4):
        labels = [str(row % 95) for row in range(950)]
        node.push(rng.normal(size=(950, 16)).round(2), f"wide{number}", labels=labels)
    node.push(latencies, "beside")
    alone, beside = (local(node, "/mixture", stream) for stream in ("alone", "beside"))
    assert beside["means"] == alone["means"]

    settled([node], 20_000, "beside", timeout_s=180)
    median = node.query("/quantiles", "beside", q=0.5)["values"][0]
    assert median == pytest.approx(np.median(latencies), rel=0.005)


def test_the_old_pace_is_back_soon_after_a_slow_node_has_gone(cluster):
    nodes = cluster.start_many(2)
    slow = cluster.start("--round-interval", 7200, seed=nodes[0])
    wait_for(lambda: all(n.get("/v1/node")["progress"]["period_s"] == 7200 for n in nodes))
    slow.kill()
    nodes[0].push([1, 2, 3])
    settled(nodes, 3)
    wait_for(lambda: not any("pace" in node.warnings for node in nodes))


def test_a_lone_node_is_in_no_conflict_with_a_stream_that_it_has_deleted(cluster):
    node = cluster.start()
    node.define(["a"], window_s=60)
    node.push([1])
    settled([node], 1)
    node.ok("DELETE", "/v1/streams/default")
    node.push(np.random.default_rng(0).normal(size=(50, 2)), columns=["x", "y"])
    assert (node.warnings, node.query()["warnings"]) == ("", [])


def test_a_slice_that_expires_is_merged_once_and_not_by_each_query(cluster):
    node = cluster.start(python=("-m", "tests.support.merge_log"))
    node.define(["x"], window_s=3)
    rng, started_at = np.random.default_rng(0), time.monotonic()
    while time.monotonic() < started_at + 2:
        node.push(rng.normal(size=300))
    wait_for(lambda: node.get("/v1/streams")["streams"][0]["local_count"] == 0, every_s=0.005)
    assert "merged on writer" in node.log
    # The loop merges once as each round starts: what was there, with the newest slice.
    assert node.log.count("merged on MainThread") <= node.get("/v1/node")["round"]
