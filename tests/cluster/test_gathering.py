"""Real nodes that gather, fall silent, or only dial out."""

import numpy as np
import pytest

from tests.support.nodes import mixing_of, settled, wait_for
from tests.support.ports import free_port

pytestmark = pytest.mark.processes


def after_rounds(node, rounds):
    first = node.get("/v1/node")["round"]
    wait_for(lambda: node.get("/v1/node")["round"] >= first + rounds, 90)


def test_many_series_are_gathered_and_each_matches_numpy_on_the_pooled_rows(cluster):
    nodes, rng = cluster.start_many(3), np.random.default_rng(1)
    labels = np.array([f"/{number}" for number in range(60)]).repeat(400)
    parts = [rng.lognormal(3 + place / 4, 0.8, len(labels)) for place in range(3)]
    for node, values in zip(nodes, parts, strict=True):
        node.push(values, labels=labels.tolist())
    settled(nodes, 3 * len(labels))
    wait_for(lambda: mixing_of(nodes) == {"gather"})
    wait_for(lambda: nodes[2].query()["count"] == pytest.approx(3 * len(labels), rel=1e-9))
    for label in "/0", "/31", "/59":
        pooled = np.concatenate([values[labels == label] for values in parts])
        found = nodes[2].query("/quantiles", label=label, q="0.5,0.9")["values"]
        assert found == pytest.approx(np.quantile(pooled, [0.5, 0.9]), rel=0.01)


@pytest.mark.slow
def test_unchanged_data_is_renewed_for_a_tenth_of_the_bytes_and_a_new_row_still_shows(cluster):
    nodes, rng = cluster.start_many(3), np.random.default_rng(2)
    for node in nodes:
        node.push(rng.normal(size=(2000, 2)))

    def bytes_in_two_rounds(meanwhile=lambda: None):
        def sent():
            return sum(node.metric("dkde_gossip_bytes_total", direction="sent") for node in nodes)

        before = sent()
        for _ in range(2):
            meanwhile()
            after_rounds(nodes[0], 1)
        return sent() - before

    settled(nodes, 6000)
    busy = bytes_in_two_rounds(lambda: nodes[0].push([[0, 0]]))
    wait_for(lambda: bytes_in_two_rounds() < busy / 10, 90)
    assert mixing_of(nodes) == {"gossip"}
    renewed = nodes[1].query()
    wait_for(lambda: nodes[1].query()["round"] > renewed["round"])
    nodes[2].push([[50, 50]])
    wait_for(lambda: all(node.query()["max"] == [50, 50] for node in nodes))


def test_a_node_that_only_dials_out_is_counted_and_one_that_finds_out_says_so(cluster):
    hub = cluster.start()
    declared = cluster.launch("--advertise", "none", seed=hub)
    unaware = cluster.launch("--advertise", f"127.0.0.1:{free_port()}", seed=hub)
    nodes = [hub, declared.wait_until_listening(), unaware.wait_until_listening()]
    for node, rows in zip(nodes, (10, 800, 190), strict=True):
        node.push(np.arange(rows))
    wait_for(lambda: "only dials out" in unaware.warnings)
    settled(nodes, 1000)
    assert [node.get("/v1/node")["dials_out"] for node in nodes] == [False, True, True]
    wait_for(lambda: [peer["dials_out"] for peer in hub.get("/v1/peers")["peers"]] == [True] * 2)
    wait_for(lambda: mixing_of(nodes) == {"gather"} and not hub.warnings + declared.warnings)


def test_a_definition_reaches_the_other_nodes_of_a_gathering_cluster_before_the_next_round(cluster):
    slow = "--mixing", "gather", "--round-interval", 600
    first, second = cluster.start_many(2, *slow)
    wait_for(lambda: second.get("/v1/node")["round"] >= 2 and second.get("/v1/peers")["peers"])
    first.define([{"name": "ms", "scale": "log"}], "latency")
    wait_for(lambda: second.query(stream="latency")["columns"][0]["scale"] == "log")
