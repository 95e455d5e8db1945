"""Faults on real containers. `pytest -s` prints how many rounds each recovery took."""

import os
from contextlib import contextmanager

import numpy as np
import pytest

from tests.deploy.containers import ON_THE_ENGINE, Network, inspect
from tests.deploy.fleet import SEED, Fleet
from tests.support.nodes import wait_for
from tests.support.tools import docker, require, unavailable

pytestmark = ON_THE_ENGINE

MOST_ROUNDS = 4


@pytest.fixture(scope="module")
def fleet(image, tmp_path_factory):
    with Network(image, tmp_path_factory.mktemp("secrets")) as network:
        nodes = Fleet(network)
        nodes.rounds_until_agreed()
        yield nodes


def assert_recovers(fleet, event, **whom):
    rounds, kl = fleet.rounds_until_agreed(**whom)
    print(f"\n{event}: {rounds:.1f} rounds, KL {kl:.0e}")
    assert rounds <= MOST_ROUNDS, event


@contextmanager
def dropping(fleet, matches):
    require("nft", "nsenter")
    if os.geteuid():
        unavailable("only root can set a container's firewall")
    try:
        for number, match in matches.items():
            fleet.nodes[number].drop_incoming(match)
        yield
    finally:
        for number in matches:
            fleet.nodes[number].drop_incoming()


def partition(fleet, sides):
    cut = {n: f"ip saddr {fleet.addresses(fleet.others(*side))}" for side in sides for n in side}
    return dropping(fleet, cut)


def test_a_partition_heals_after_both_sides_have_forgotten_each_other(fleet):
    sides = [SEED, 1], [2, 3, 4]
    with partition(fleet, sides):
        for side in sides:
            fleet.feed(side[0])
        for side in sides:
            fleet.rounds_until_agreed(side)
        # A node keeps a note of a dropped peer for two rounds more.
        fleet.let_rounds_pass(2, witness=SEED)
        for side in sides:
            for number in side:
                assert fleet.peers(number) <= {fleet.nodes[n].address for n in side}
    assert_recovers(fleet, "partition healed")


def test_a_killed_node_drops_out_and_returns_with_every_acknowledged_row(fleet):
    victim = fleet.nodes[1]
    fleet.feed(1)
    docker("kill", "--signal=KILL", victim.name)
    try:
        assert_recovers(fleet, "killed, the others", numbers=fleet.others(1))
    finally:
        docker("start", victim.name)
        victim.wait_until_serving()
    assert_recovers(fleet, "killed, started again")
    assert victim.query(scope="local")["count"] == pytest.approx(len(fleet.rows[1]))


def test_a_paused_node_drops_out_and_catches_up(fleet):
    docker("pause", fleet.nodes[2].name)
    try:
        fleet.feed(3)
        assert_recovers(fleet, "paused, the others", numbers=fleet.others(2))
    finally:
        docker("unpause", fleet.nodes[2].name)
    assert_recovers(fleet, "unpaused")


def test_a_node_that_sends_but_cannot_receive_does_not_skew_the_others(fleet):
    # Handshakes and acknowledgements pass, so its requests arrive; no message reaches it.
    deaf = {3: f"ip saddr {fleet.addresses(fleet.others(3))} meta length > 100"}
    with dropping(fleet, deaf):
        fleet.feed(2)
        assert_recovers(fleet, "deaf, the others", numbers=fleet.others(3))
    assert_recovers(fleet, "hearing again")


def test_a_rolling_restart_onto_new_addresses_counts_each_node_once(fleet):
    identities = [node.get("/v1/node")["id"] for node in fleet.nodes.values()]
    for number, old in list(fleet.nodes.items()):
        fleet.feed(number)
        docker("stop", old.name)
        assert inspect(old.name)["State"]["ExitCode"] == 0
        docker("rm", old.name)  # or it would keep its volume in use
        fleet.start(number, volume=number).wait_until_serving()
    assert_recovers(fleet, "rolling restart", witness=1)
    assert [node.get("/v1/node")["id"] for node in fleet.nodes.values()] == identities
    current = {node.address for node in fleet.nodes.values()}
    wait_for(lambda: all(fleet.peers(number) <= current for number in fleet.nodes))


def test_the_old_peers_find_an_empty_seed_at_a_new_address(fleet):
    docker("rm", "--force", fleet.nodes[SEED].name)
    fleet.rows[SEED] = np.empty(0)
    try:
        assert_recovers(fleet, "seed lost, the others", numbers=fleet.others(SEED))
    finally:
        fleet.start(SEED, volume="replacement").wait_until_serving()
    assert_recovers(fleet, "seed replaced")


# A stream with history makes the fleet gather, so these come last.


def test_rows_from_both_sides_of_a_partition_count_once_after_it_heals(fleet):
    fleet.record(SEED, "before")
    fleet.wait_for_history()
    left, right = [SEED, 1], [2, 3, 4]
    with partition(fleet, [left, right]):
        for side, lot in (left, "left"), (right, "right"):
            for number in side:
                fleet.record(number, lot)
        fleet.wait_for_history(left, without=["right"])
        fleet.wait_for_history(right, without=["left"])
    fleet.wait_for_history()


def test_the_history_outlives_a_rolling_replacement_of_every_node(fleet):
    identities = {node.get("/v1/node")["id"] for node in fleet.nodes.values()}
    for number, old in list(fleet.nodes.items()):
        fleet.record(number, f"last of {number}")
        docker("stop", old.name)
        about = inspect(old.name)
        assert about["State"]["ExitCode"] == 0
        docker("rm", old.name)
        docker("volume", "rm", *(m["Name"] for m in about["Mounts"] if m["Type"] == "volume"))
        fleet.rows[number] = np.empty(0)
        fleet.start(number, volume=f"new-{number}").wait_until_serving()
        fleet.wait_for_history([number])
    fleet.wait_for_history()
    assert not identities & {node.get("/v1/node")["id"] for node in fleet.nodes.values()}
