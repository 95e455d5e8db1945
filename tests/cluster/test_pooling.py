"""Real processes at the default L and M serve the density of their pooled rows."""

import time

import numpy as np
import pytest
from scipy import stats

from tests.support.nodes import ROUND_S, in_one_round, settled, wait_for
from tests.support.pooled import kl_from_pooled

pytestmark = pytest.mark.processes

# For tests that count rounds: a node that waits a quarter of a round for a CPU skips that round.
UNHURRIED = "--cycle", 0.2


def rounds_until(nodes, count):
    """How many rounds finish from now until every node's estimate holds this weight."""
    running = nodes[0].get("/v1/node")["round"]
    return max(summary["round"] for summary in settled(nodes, count)) - running + 1


def test_nodes_weigh_in_by_their_rows_and_keep_to_m(cluster):
    rng = np.random.default_rng(0)
    few, many = rng.normal(50, 1, 7), rng.normal(0, 1, 9000)
    nodes = cluster.start_many(3)
    nodes[0].push(few)
    nodes[1].push(many)
    settled(nodes, 9007)

    def check(node):
        summary = node.query()
        assert 1 - node.query("/cdf", at=25)["cdf"][0] == pytest.approx(7 / 9007, rel=0.01)
        assert (summary["min"], summary["max"]) == ([many.min()], [few.max()])
        assert 128 < summary["kernels"] <= 256
        assert kl_from_pooled(node, np.append(few, many), 0.2) < 1e-3

    for node in nodes:
        in_one_round(check, [node], members=3)


def test_the_exported_mixture_is_the_density_that_is_served(cluster):
    rng = np.random.default_rng(0)
    nodes = cluster.start_many(2, "--round-interval", 4)
    for node, centre in zip(nodes, ([0, 0], [3, 100]), strict=True):
        node.push(rng.normal(centre, [1, 20], (500, 2)))
    settled(nodes, 1000)

    def of_one_round():
        mixture, served = nodes[0].query("/mixture"), nodes[0].query("/pdf", at="1,30")
        return mixture["round"] == served["round"] and (mixture, served)

    mixture, served = wait_for(of_one_round)
    kernels = zip(mixture["weights"], mixture["means"], mixture["covariances"], strict=True)
    by_hand = sum(
        weight * stats.multivariate_normal.pdf([1, 30], mean, np.add(own, mixture["bandwidth"]))
        for weight, mean, own in kernels
    )
    assert served["pdf"] == pytest.approx([by_hand], rel=1e-6)


@pytest.mark.slow
def test_a_joiner_answers_at_once_and_a_leaver_is_out_within_three_rounds(cluster):
    nodes = cluster.start_many(4, *UNHURRIED)
    for number, node in enumerate(nodes):
        node.push([number] * 10**number)
    settled(nodes, 1111)

    joiner = cluster.start(*UNHURRIED, seed=nodes[0])
    wait_for(lambda: joiner.request("GET", "/readyz").status == 200, every_s=0.01)
    first = joiner.query()
    assert (first["scope"], round(first["count"], -1)) == ("cluster", 1110)
    assert first["nodes"] == 4  # a copy of the estimate from before it came
    joiner.push([9] * 10_000)
    assert rounds_until([*nodes, joiner], 11_111) <= 3

    seed, killed, stopped, asked = nodes
    seed.kill()
    killed.kill()
    assert rounds_until([joiner, stopped, asked], 11_100) <= 3
    assert stopped.stop() == 0
    assert asked.ok("POST", "/v1/leave") == {"status": "leaving"}
    assert asked.process.wait(30) == 0
    assert rounds_until([joiner], 10_000) <= 3
    assert joiner.get("/v1/peers") == {"peers": []}


def test_two_clusters_become_one_on_request(cluster):
    first, second = cluster.launch(), cluster.launch()
    first.wait_until_listening().push([1, 2])
    second.wait_until_listening().push([3])
    assert second.ok("POST", "/v1/join", {"address": first.address})["joined"]
    settled([first, second], 3)
    first.stop()
    nobody = second.ok("POST", "/v1/join", {"address": f"127.0.0.2:{first.port}"})
    assert (nobody["joined"], "connection refused" in nobody["detail"]) == (False, True)
    assert "not HOST:PORT" in second.request("POST", "/v1/join", {"address": "a/b?c"}).detail


@pytest.mark.slow
def test_a_cut_off_node_keeps_the_fleets_estimate_and_says_how_old_it_is(cluster):
    gateway, other = cluster.start_many(2, "--min-nodes", 2)
    gateway.push([1, 2])
    other.push([3])
    settled([gateway], 3, members=2)
    other.kill()
    wait_for(lambda: "--min-nodes" in gateway.warnings and gateway.query()["age_s"] > 2 * ROUND_S)
    assert gateway.query()["max"] == [3]


@pytest.mark.slow
def test_a_node_that_wakes_from_a_freeze_does_not_pass_its_old_round_off_as_fresh(cluster):
    nodes = cluster.start_many(3, *UNHURRIED)
    for node in nodes:
        node.push([1, 2])
    settled(nodes, 6)
    sleeper, *awake = nodes
    sleeper.freeze()
    frozen_at, last_round = time.monotonic(), awake[0].get("/v1/node")["round"]
    settled(awake, 4)
    frozen_s = time.monotonic() - frozen_at
    sleeper.thaw()
    answer = sleeper.query()
    assert answer["age_s"] >= frozen_s or answer["round"] > last_round
    assert rounds_until(nodes, 6) <= 4
