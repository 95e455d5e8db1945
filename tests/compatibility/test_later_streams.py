"""Streams with tags and history, beside a client and a node that know of neither."""

import pytest

from tests.compatibility.comparing import output_of
from tests.compatibility.streams import UNHURRIED
from tests.support.incident import holding
from tests.support.nodes import settled, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.tools]


def test_the_release_sees_the_rows_without_their_tags_and_loses_none(cluster, old):
    today = cluster.start(*UNHURRIED)
    today.define(["ms"], tags=["route"], history_s=3600, window_s=600)
    today.push(list(range(100)), tags={"route": ["/a", "/b"] * 50})
    holding([today], 100)
    assert output_of("summary_user", old, today.url) == {
        "count": 100,
        "streams": ["default"],
        "highest": 99,
    }

    released = cluster.start(*UNHURRIED, env=old, seed=today)
    wait_for(lambda: released.get("/v1/streams")["streams"])
    released.push([1000] * 50)
    settled([today, released], 150, timeout_s=120)
    timed = today.query(last=3600, by="route")
    assert [group["count"] for group in timed["groups"]] == [50, 50]
    assert (timed["converged"], "release 0.1.0" in timed["warnings"][-1]) == (False, True)
    assert timed["definition"]["tags"] == ["route"]


def test_a_gateway_keeps_its_rows_until_it_reaches_a_node_of_today(cluster, old, tmp_path):
    released = cluster.start(*UNHURRIED, env=old)
    own = "--sync-interval", 3600, "--data-dir", tmp_path / "gateway"
    gateway = cluster.start(*own, seed=released)
    gateway.push([1, 2, 3])
    assert "if it runs release 0.1.0, upgrade it" in gateway.request("POST", "/v1/sync").detail
    gateway.kill()

    today = cluster.start(*UNHURRIED)
    cluster.start(*own, "--seed", released.address, seed=today).ok("POST", "/v1/sync")
    holding([today], 3)
