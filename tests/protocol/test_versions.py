"""Each pair of nodes talks in the newest wire version that both speak."""

import msgpack

from dkde_node._protocol.messages import Exchange, Exchanged, Way
from dkde_node._protocol.wire import codec
from tests.support.virtual_cluster import Cluster, ways_in
from tests.support.wire_examples import EXAMPLES


def test_newer_nodes_use_their_version_with_each_other_and_never_with_an_older_one():
    cluster = Cluster(2)
    older = cluster.start(is_first_release=True)
    deliveries = cluster.record(Exchange | Exchanged)
    assert cluster.agrees_within(rounds=3)

    in_version_2 = [d.size_bytes < 0.9 * len(codec.encode(d.message)) for d in deliveries]
    assert in_version_2 == [older not in (d.sender, d.receiver) for d in deliveries]
    assert sum(in_version_2) > 10


def test_a_cluster_gossips_while_an_older_node_is_in_it_and_gathers_once_it_has_gone():
    cluster = Cluster.settled(4, mixing="gather")
    older = cluster.start(is_first_release=True)
    assert cluster.agrees_within(rounds=3)
    assert cluster.always(lambda: ways_in(cluster) == {Way.ONLY_GOSSIP} and cluster.agrees(), 0.5)
    cluster.run_rounds(5)
    assert ways_in(cluster) == {Way.ONLY_GOSSIP}
    cluster.crash(older)
    cluster.run_rounds(2.1)
    assert ways_in(cluster) == {Way.GATHER}
    assert cluster.agrees_within(rounds=1)


def test_a_reader_that_names_no_version_of_ours_gets_the_first():
    assert msgpack.unpackb(codec.encode(EXAMPLES["fetch"], (7, 8)))[0] == 1
