"""One host of five goes bad and then dies, on real nodes."""

import shutil
import time

import numpy as np
import pytest

from tests.support.incident import TIMEOUT_MS, calls, holding
from tests.support.nodes import settled, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.slow]
LEVELS = [0.5, 0.9, 0.99]


def start(cluster, name, seed=None):
    return cluster.start("--name", name, "--data-dir", cluster.folder / name, seed=seed)


def play(nodes, rng, minute):
    """Ten minutes of calls, of which the last three go wrong on the last host, in a new version."""
    kept = []
    for at, node in enumerate(nodes):
        for age in range(10, 0, -1):
            is_bad = node is nodes[-1] and age <= 3
            body = calls(rng, 1500 * (at + 1), *(("v2", "/checkout") if is_bad else ("v1",)))
            times = minute - 60 * age + rng.uniform(0, 60, len(body["samples"]))
            node.push(**body, times=times.tolist())
            kept.append((np.array(body["samples"]), np.array(body["tags"]["route"])))
    return map(np.concatenate, zip(*kept, strict=True))


def test_any_node_tells_what_since_when_and_who_even_after_the_host_has_died(cluster):
    first = start(cluster, "web-0")
    nodes = [first, *(start(cluster, f"web-{at}", first) for at in range(1, 5))]
    for node in nodes:
        node.define(["ms"], tags=["route", "version"], window_s=1800, history_s=86_400)
    minute = time.time() // 60 * 60
    values, routes = play(nodes, np.random.default_rng(0), minute)
    holding(nodes, len(values))

    checkout = {"route": "/checkout"}

    def assert_tells_all(node):
        answer = node.query("/cdf", at=TIMEOUT_MS - 1, by="route,version", step=60)
        (slow,) = [group for group in answer["groups"] if group["cdf"][0] < 0.99]
        assert slow["tags"] == {"route": "/checkout", "version": "v2"}
        assert next(step["start"] for step in slow["steps"] if step["count"]) == minute - 180
        (odd,) = wait_for(lambda: node.query("/odd-nodes")["odd_nodes"], 90)
        assert odd["name"] == "web-4"
        # Its first report may be of a moment when only some of the rows had come.
        wait_for(lambda: node.query("/odd-nodes")["odd_nodes"][0]["tags"] == checkout, 90)
        for group in node.query("/quantiles", q=LEVELS, by="route")["groups"]:
            own = values[routes == group["tags"]["route"]]
            assert group["count"] == pytest.approx(len(own))
            assert group["values"] == pytest.approx(np.quantile(own, LEVELS), rel=0.01)

    for node in nodes[:4]:
        assert_tells_all(node)

    nodes.pop().kill()
    shutil.rmtree(cluster.folder / "web-4")
    nodes.append(start(cluster, "web-5", first))
    settled(nodes, len(values))
    holding(nodes, len(values))
    assert_tells_all(first)
    assert_tells_all(nodes[-1])

    for node in nodes:
        node.kill()
    first = start(cluster, "web-5")
    nodes = [first, start(cluster, "web-1", first)]
    holding(nodes, len(values))
    assert_tells_all(nodes[1])


def test_a_node_that_leaves_hands_over_its_last_rows_and_all_must_delete_them(cluster):
    nodes = cluster.start_many(3)
    for node in nodes:
        node.define(["ms"], history_s=3600)
        node.push([1, 2])
    settled(nodes, 6)
    nodes[2].push([3])
    assert nodes.pop().stop() == 0
    holding(nodes, 7)

    nodes.append(cluster.start(seed=nodes[0]))
    settled(nodes, 7)
    assert nodes[0].ok("DELETE", "/v1/streams/default")["dropped"] == 2
    deleted_in = nodes[0].query()["round"]
    wait_for(lambda: nodes[0].query()["round"] > deleted_in + 1)
    assert (nodes[0].query()["count"], nodes[0].query(scope="local")["count"]) == (7, 0)
    for node in nodes[1:]:
        node.ok("DELETE", "/v1/streams/default")
    wait_for(lambda: not any(node.get("/v1/streams")["streams"] for node in nodes), 60)
