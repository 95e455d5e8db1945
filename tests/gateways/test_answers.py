"""What a gateway answers while it is offline, and what the cluster says of one that is silent."""

import time

import numpy as np
import pytest

from dkde_node import Client, ConflictError, UnreachableError
from tests.support.link import Link
from tests.support.nodes import dkde, settled, wait_for
from tests.support.weather import COLUMNS, readings

pytestmark = pytest.mark.processes

ORDINARY, ODD = [22, 50, 1013, 3, 15], [26, 62, 1013, 3, 15]


def tails(node):
    answer = node.ok("POST", "/v1/streams/default/score", {"points": [ORDINARY, ODD]})
    return answer["tail"], answer


def test_a_gateway_scores_against_the_fleet_offline_and_after_a_reboot(cluster, gateway_to):
    hub, rows = cluster.start(), readings(20_000)
    hub.define(COLUMNS, history_s=86_400)
    hub.push(rows)
    settled([hub], len(rows))
    with Link(hub) as link:
        gateway = gateway_to(link, name="pump", interval_s=0.5)
        link.hub = None
        gateway.push([ODD] * 50)
        before, _ = tails(gateway)
        gateway.kill()
        gateway = gateway_to(link, name="pump", interval_s=0.5)
        after, answer = tails(gateway)
        assert after == before
        assert after[0] > 0.2
        assert after[1] < 1e-3
        assert (answer["scope"], answer["count"]) == ("cluster", pytest.approx(len(rows)))
        found = gateway.query("/quantiles", q=[0.5, 0.99], column="dust")["values"]
        assert found == pytest.approx(np.quantile(rows[:, 4], [0.5, 0.99]), rel=0.02)
        assert gateway.request("GET", "/readyz").status == 200
        assert "50 rows wait" in gateway.warnings
        assert gateway.metric("dkde_waiting_rows") == 50
        wait_for(lambda: "has taken no estimate since" in str(tails(gateway)[1].get("warnings")))
        assert tails(gateway)[1]["age_s"] > 10


def test_every_node_tells_of_a_silent_gateway_until_it_is_retired(cluster, gateway_to):
    first, second = cluster.start_many(2)
    quiet, _ = (gateway_to(first, name=name, interval_s=0.5) for name in ("<b>pump", "well"))
    quiet.push([1, 2, 3])
    settled([first, second], 3)
    assert "gateways are not compared" in str(second.query("/odd-nodes")["warnings"])
    quiet.kill()
    killed_at = time.time()
    wait_for(lambda: "the gateway '<b>pump' has not called since" in second.warnings)
    answer = second.query("/quantiles", q=0.5)
    assert "later rows of theirs are missing" in answer["warnings"][0]
    assert answer["converged"]
    silent, sound = second.get("/v1/gateways")["gateways"]
    assert (silent["name"], silent["overdue"], sound["overdue"]) == ("<b>pump", True, False)
    assert killed_at - 3 < silent["called_at"] < killed_at + 1
    assert second.metric("dkde_gateway_silent_seconds", id=silent["id"]) > 10
    assert "overdue" in dkde("gateways", "--node", second.address).stdout

    assert "no gateway has the name" in dkde("gateways", "--retire=x", "--node", first.url).stderr
    Client(second.url).retire("<b>pump")
    wait_for(lambda: [one.name for one in Client(first.url).gateways()] == ["well"])
    assert (first.query()["count"], first.query()["warnings"]) == (3, [])


def test_a_span_that_gateways_have_yet_to_deliver_says_so(cluster, gateway_to):
    hub = cluster.start()
    gateway = gateway_to(hub)
    gateway.push([1, 2, 3], times=[time.time() - 100] * 3)
    gateway.ok("POST", "/v1/sync")
    settled([hub], 3)
    assert hub.query(last=3600)["warnings"] == []
    wait_for(lambda: "only with the next call" in str(hub.query(last=1)["warnings"]))


def test_a_gateway_says_what_it_cannot_answer(cluster, gateway_to):
    hub = cluster.start()
    for stream in ("few", "many"):
        hub.define(COLUMNS, stream, history_s=3600, tags=["site"])
    hub.define(["ms"], "plain", history_s=3600, tags=["site"])
    hub.push(readings(3000), "many", tags={"site": [f"s{n % 300}" for n in range(3000)]})
    hub.push(readings(3000), "few", tags={"site": "s0"})
    hub.push([1, 2, 3], "plain", tags={"site": ["a", "a", "b"]})
    settled([hub], 3, "plain")
    gateway = gateway_to(hub)
    gateway.push([4], "plain")
    gateway.push(readings(1), "many")
    gateway.ok("POST", "/v1/sync")

    def refusal(path, **parameters):
        return gateway.request("GET", f"/v1/streams/{path}", **parameters).detail

    assert gateway.query(stream="plain", **{"where.site": "a"})["count"] == 2
    assert gateway.query(stream="many")["count"] == pytest.approx(3000)
    assert "too many series" in refusal("many", **{"where.site": "s1"})
    assert "too many series" in refusal("many/quantiles", q=0.5, column="temp", by="site")
    assert "took no estimate" in refusal("few")
    assert "nor does a gateway's estimate" in refusal("plain", last=60)
    assert "nor does a gateway" in refusal("plain/odd-nodes")
    gateway.push([1], "new")
    assert "the answer is of its own" in gateway.query(stream="new")["warnings"][0]


def test_the_commands_tell_how_a_call_went(cluster, gateway_to):
    hub = cluster.start()
    with Link(hub) as link:
        gateway = gateway_to(link)
        gateway.push([1, 2, 3])
        assert "3 rows" in dkde("status", "--node", gateway.url).stdout
        assert f"Delivered 3 rows to {link.address}" in dkde("sync", "--node", gateway.url).stdout
        link.hub = None
        failed = dkde("sync", "--node", gateway.url, "--retry", 0)
        assert failed.returncode
        assert "no seed took the call" in failed.stderr
        with pytest.raises(UnreachableError, match="the rows are kept"):
            Client(gateway.url, retry_s=0).sync()
    with pytest.raises(ConflictError, match="no gateway"):
        Client(hub.url).sync()
    gateway.ok("POST", "/v1/leave")
    assert gateway.process.wait(20) == 0
