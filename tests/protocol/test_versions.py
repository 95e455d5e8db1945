"""Each pair of nodes talks in the newest wire version that both speak."""

from types import SimpleNamespace

import msgpack
import pytest

from dkde_node._protocol.messages import Greeting
from dkde_node._protocol.wire import codec, v1
from tests.support.virtual_cluster import Cluster
from tests.support.wire_examples import EXAMPLES


@pytest.fixture
def version_2(monkeypatch):
    """A version that is longer than the first, and unreadable as the first."""
    later = SimpleNamespace(
        from_model=lambda message: {"wrapped": v1.from_model(message)},
        to_model=lambda plain, **kind: v1.to_model(plain["wrapped"], **kind),
    )
    monkeypatch.setitem(codec.FORMATS, 2, later)


def test_newer_nodes_use_their_version_with_each_other_and_never_with_an_older_one(version_2):
    cluster = Cluster(2)
    older = cluster.start()
    older.node.speaks = (1,)
    deliveries = cluster.record(object)
    assert cluster.agrees_within(rounds=3)

    in_version_2 = [d.size_bytes > len(codec.encode(d.message)) for d in deliveries]
    # A greeting is the one message that may go to a stranger.
    assert in_version_2 == [
        older not in (d.sender, d.receiver) and not isinstance(d.message, Greeting)
        for d in deliveries
    ]
    assert sum(in_version_2) > 10


def test_a_reader_that_names_no_version_of_ours_gets_the_first():
    assert msgpack.unpackb(codec.encode(EXAMPLES["fetch"], (7, 8)))[0] == 1
