"""While data is unchanged no kernel moves, and a change still shows within three rounds."""

import pytest

from dkde_node._protocol.messages import Exchange, Exchanged, Fetched, HandOver, Way
from dkde_node._simulator.data import streams_of
from tests.support.virtual_cluster import Cluster, count_of, estimate_of, round_of, ways_in

WAYS = pytest.mark.parametrize("mixing", ["auto", "gossip", "gather"])


def quiet(nodes=5, **settings):
    cluster = Cluster.settled(nodes, **settings)
    for number, host in enumerate(cluster.hosts):
        cluster.set_stream(host, "other", [number, 10.0])
    cluster.run_rounds(8)
    return cluster


def moved(cluster):
    """A list that fills with the names of the streams whose kernels travel."""
    names = []

    def note(delivery):
        match delivery.message:
            case Exchange(mass=part) | Exchanged(mass=part) | HandOver(parcel=part):
                names.extend(stream.name for stream in part.streams.all)
            case Fetched(streams=streams):
                names.extend(stream.name for stream in streams.all)

    cluster.observers.append(note)
    return names


@WAYS
def test_unchanged_data_stays_put_and_its_estimate_is_renewed_in_every_round(mixing):
    cluster = quiet(mixing=mixing)
    names, before = moved(cluster), cluster.bytes_sent
    for _ in range(4):
        cluster.run_rounds(1)
        assert cluster.agrees()
        assert all(cluster.now - estimate_of(host).finished_at < 5 for host in cluster.hosts)
    assert not names
    assert (cluster.bytes_sent - before) / 5 / 20 < 1000
    expected = "gather" if mixing == "gather" else "gossip"
    assert {host.node.status(cluster.now).mixing for host in cluster.hosts} == {expected}


@WAYS
@pytest.mark.parametrize("age", [0.01, 0.5, 0.99])
def test_a_new_row_shows_everywhere_within_three_rounds(mixing, age):
    cluster = quiet(mixing=mixing)
    cluster.run_to_age(cluster.hosts[0], age)
    cluster.feed(cluster.hosts[3], 50)
    assert cluster.agrees_within(rounds=3 if mixing == "gather" else 2.05)


def test_only_the_stream_that_changes_moves():
    cluster = quiet(mixing="gather")
    names = moved(cluster)
    for _ in range(4):
        cluster.feed(cluster.hosts[1])
        cluster.run_rounds(1)
    assert set(names) == {"default"}
    assert count_of(cluster.hosts[4], "other") == pytest.approx(10)


def test_a_stream_that_is_put_off_for_a_round_says_which_round_it_is_from():
    cluster = quiet(mixing="gather")
    host = cluster.hosts[0]
    cluster.run_to_age(host, 0.99)
    before = round_of(host).number
    cluster.feed(cluster.hosts[1])
    cluster.run_rounds(1)
    lags = {key[0]: estimate_of(host).lag_of(key) for key in host.data.by_key}
    assert (lags["default"].round, lags["other"].round) == (before, before + 1)
    assert (lags["default"].behind_s, lags["other"].behind_s) == (pytest.approx(5, abs=0.1), 0)
    assert count_of(host) == pytest.approx(300)
    cluster.run_rounds(1)
    assert count_of(host) == pytest.approx(310)


@WAYS
def test_the_rows_of_a_node_that_dies_in_the_silence_go(mixing):
    cluster = quiet(mixing=mixing)
    cluster.crash(cluster.hosts[2])
    assert cluster.agrees_within(rounds=3)
    assert count_of(cluster.hosts[0], "other") == pytest.approx(8)


@WAYS
def test_a_newcomer_to_a_silent_cluster_answers_at_once_and_is_soon_counted(mixing):
    cluster = quiet(mixing=mixing)
    members = cluster.hosts
    cluster.run_to_age(members[0], 0.6)
    newcomer = cluster.start()
    cluster.run_for(1)
    assert cluster.serves(newcomer, among=members)
    assert cluster.agrees_within(rounds=3)


@WAYS
def test_a_definition_reaches_every_node_within_a_few_cycles(mixing):
    cluster = quiet(10, mixing=mixing)
    cluster.run_to_age(cluster.hosts[0], 0.4)
    (stream,) = streams_of([1.0], name="new").all
    cluster.announce(cluster.hosts[0], stream.holding({}))

    def all_know():
        heard = (host.node.status(cluster.now).heard for host in cluster.hosts)
        return all(any(streams.named("new") for streams in own) for own in heard)

    assert cluster.run_until(all_know, within_s=2)
    cluster.run_rounds(3)
    assert not all_know()  # since no node holds it


def test_with_a_round_interval_a_change_does_not_wait_for_a_second_one():
    cluster = quiet(mixing="gather", round_interval_s=600)
    cluster.run_to_age(cluster.hosts[0], 2)
    cluster.feed(cluster.hosts[1], 50)
    assert cluster.agrees_within(rounds=1.01)
    cluster.run_for(20)
    assert all(round_of(host).closed for host in cluster.hosts)


def test_a_light_state_is_gossiped_for_as_long_as_it_changes():
    cluster = quiet()
    assert ways_in(cluster) == {Way.QUIET}
    for _ in range(4):
        cluster.feed(cluster.hosts[0])
        cluster.run_to_age(cluster.hosts[0], 0.99)
        cluster.run_to_age(cluster.hosts[0], 0.5)
        assert ways_in(cluster) == {Way.GOSSIP}


def test_a_heavy_state_on_one_node_has_the_cluster_gather():
    cluster = Cluster.settled(4)
    for number in range(60):
        cluster.set_stream(cluster.hosts[0], f"stream{number}", range(40))
    cluster.run_to_age(cluster.hosts[0], 0.99)
    for _ in range(3):
        cluster.feed(cluster.hosts[1])
        cluster.run_rounds(1)
        assert ways_in(cluster) == {Way.GATHER}
    assert count_of(cluster.hosts[3], "stream59") == pytest.approx(40)


def test_a_node_that_is_set_to_gossip_has_the_others_gossip():
    cluster = Cluster.settled(3, mixing="gather")
    cluster.start(mixing="gossip")
    assert cluster.agrees_within(rounds=3)
    assert ways_in(cluster) == {Way.ONLY_GOSSIP}


def test_a_cluster_in_which_gossip_does_not_converge_gathers():
    cluster = Cluster(neighbours_only=True, silence=False)
    hosts = [cluster.start(seeds=())]
    for _ in range(9):
        hosts.append(cluster.start(seeds=[hosts[-1].address]))
    cluster.run_rounds(1.1)
    assert not cluster.agrees()
    assert cluster.agrees_within(rounds=4)
    assert ways_in(cluster) == {Way.GATHER}
