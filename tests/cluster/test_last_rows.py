"""What a real node does with its last rows when it is stopped."""

import pytest

from tests.support.nodes import wait_for

STRANDED = "no peer has confirmed that it holds this node's last rows"


@pytest.mark.slow
def test_a_stopped_node_warns_only_if_no_peer_has_taken_its_last_rows(cluster):
    first, second, third = nodes = cluster.start_many(3)
    for node in nodes:
        node.define([{"name": "ms"}], "calls", history_s=3600)
        wait_for(lambda node=node: len(node.get("/v1/peers")["peers"]) == 2)
    first.push([1.0, 2.0, 3.0], "calls")
    first.stop()
    wait_for(lambda: second.query(stream="calls", last=3600)["count"] == 3)
    assert STRANDED not in first.log
    third.freeze()
    second.push([4.0], "calls")
    second.stop()
    assert STRANDED in second.log
