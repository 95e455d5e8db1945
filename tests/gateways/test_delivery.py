"""Real gateways and hubs: every row arrives once, in its slice, and cheaply."""

import random
import time

import numpy as np
import pytest

from tests.support.incident import holding
from tests.support.link import Link
from tests.support.nodes import ROUND_S, wait_for
from tests.support.weather import COLUMNS, readings

pytestmark = pytest.mark.processes

DAY_S = 86_400


def counted(hubs, count, stream="default", **parameters):
    def agree():
        for hub in hubs:
            answer = hub.request("GET", f"/v1/streams/{stream}", **parameters)
            assert answer.status == 200, answer.body
            assert answer.json["count"] == pytest.approx(count, rel=1e-6), answer.json
        return True

    wait_for(agree)


def test_a_week_offline_arrives_once_and_in_its_slices_over_links_that_break(cluster, gateway_to):
    hubs, rng = cluster.start_many(2), random.Random(0)
    rows, now = readings(20_000), time.time()
    times = np.linspace(now - 7 * DAY_S, now - 60, len(rows))
    with Link() as first, Link() as second:
        gateway = gateway_to(first, second, name="pump")
        gateway.define(COLUMNS, history_s=10 * DAY_S)
        for at, part in enumerate(np.array_split(np.arange(len(rows)), 4)):
            gateway.push(rows[part], times=times[part].tolist())
            if at == 1:
                gateway.kill()
                gateway = gateway_to(first, second, name="pump")
        assert "the rows are kept" in gateway.request("POST", "/v1/sync").detail

        for link, hub in zip((first, second), hubs, strict=True):
            link.hub, link.cut_after = hub, lambda: int(150_000 * rng.random() ** 2)
        statuses = []
        while 200 not in statuses:
            statuses.append(gateway.request("POST", "/v1/sync").status)
            assert len(statuses) < 100
            if len(statuses) == 2:
                gateway.kill()
                gateway = gateway_to(first, second, name="pump")
        assert statuses[0] == 503
        assert min(max(first.carried), max(second.carried)) > 30_000, "both have taken rows"

    counted(hubs, len(rows))
    for hub in hubs:
        answer = hub.query("/quantiles", q=0.5, column="dust", step=6 * 3600)
        assert "warnings" not in answer
        assert sum(step["count"] > 0 for step in answer["steps"]) >= 18
        for step in answer["steps"]:
            own = rows[(step["start"] <= times) & (times < step["end"]), 4]
            assert step["count"] == pytest.approx(len(own), rel=1e-3)
            if len(own):
                low, high = (np.quantile(own, 0.5, method=side) for side in ("lower", "higher"))
                assert 0.97 * low <= step["values"][0] <= 1.03 * high


@pytest.mark.parametrize("rows", [60, 3600])
def test_an_hour_of_five_columns_takes_one_small_call_and_silence_between(
    cluster, gateway_to, rows
):
    hub = cluster.start()
    hub.define(COLUMNS, history_s=7 * DAY_S, window_s=DAY_S)
    hub.push(readings(20_000, 1))
    counted([hub], 20_000)
    with Link(hub) as link:
        gateway = gateway_to(link)
        gateway.push(readings(rows), times=(time.time() - np.arange(0, 3600, 3600 / rows)).tolist())
        hub.push(readings(1000, 2))
        holding([hub], 21_000)  # a hub with no sound round leaves a gateway its estimate
        assert len(link.carried) == 1, "only the call at its start"
        assert gateway.ok("POST", "/v1/sync")["delivered"] == pytest.approx(rows)
        assert gateway.query()["count"] == pytest.approx(21_000)
        wait_for(lambda: link.open == 0)
        assert 15_000 < link.carried[1] <= 25_000
        counted([hub], 21_000 + rows)
        assert len(link.carried) == 2

        gateway.ok("POST", "/v1/sync")
        gateway.ok("POST", "/v1/sync")
        assert link.carried[3] < 2_000, "no rows, and an estimate that has not changed"


def test_rows_outlive_a_hub_that_dies_just_after_it_has_taken_them(cluster, gateway_to):
    slow = "--round-interval", 600
    doomed, other = cluster.start(*slow), cluster.start()
    wait_for(lambda: doomed.request("GET", "/readyz").status == 200)
    gateway = gateway_to(doomed, other)
    gateway.push([1, 2, 3])
    assert gateway.ok("POST", "/v1/sync")["hub"] == doomed.address
    doomed.kill()
    assert gateway.ok("POST", "/v1/sync")["hub"] == other.address
    counted([other], 3)


def test_a_hub_keeps_what_it_has_acknowledged_across_a_crash(cluster, gateway_to, tmp_path):
    options = "--data-dir", tmp_path / "hub"
    hub = cluster.start(*options, "--round-interval", 600)
    gateway = gateway_to(hub, name="pump")
    gateway.push([1, 2, 3])
    gateway.ok("POST", "/v1/sync")
    hub.kill()
    gateway.kill()
    hub = cluster.start(*options)
    counted([hub], 3)
    assert [one["name"] for one in hub.get("/v1/gateways")["gateways"]] == ["pump"]


def test_a_stream_without_history_counts_the_rows_of_hubs_and_gateways(cluster, gateway_to):
    hub = cluster.start()
    gateway = gateway_to(hub, interval_s=0.5)
    for node in (hub, gateway):
        node.define(["ms"], window_s=600)
        node.push(list(range(100)))
    counted([hub, gateway], 200)
    wait_for(lambda: (hub.warnings, gateway.warnings, hub.query()["warnings"]) == ("", "", []))


def test_a_gateway_takes_the_definition_and_the_deletions_of_the_cluster(cluster, gateway_to):
    hub = cluster.start()
    hub.define([{"name": "ms", "scale": "log"}], history_s=DAY_S)
    gateway = gateway_to(hub)
    assert gateway.push([1, 2, -3])["reasons"] == {"out_of_bounds": 1}
    gateway.ok("POST", "/v1/sync")
    counted([hub], 2)

    gateway.push([4])
    hub.ok("DELETE", "/v1/streams/default", everywhere="true")
    gateway.ok("POST", "/v1/sync")
    gateway.push([5])
    gateway.ok("POST", "/v1/sync")
    counted([hub], 1)
    assert hub.query()["min"] == [5]
    assert "1 rows were dropped undelivered, as their stream was deleted" in gateway.warnings


def test_a_gateway_that_is_stopped_delivers_its_last_rows(cluster, gateway_to):
    hub = cluster.start()
    gateway = gateway_to(hub)
    gateway.push([1, 2, 3])
    assert gateway.stop() == 0
    counted([hub], 3)
    assert hub.get("/v1/node")["gateways"] == 1, "it is expected back"


def test_rows_that_grow_too_old_undelivered_are_reported(cluster, gateway_to):
    hub = cluster.start()
    gateway = gateway_to(hub)
    gateway.define(["ms"], history_s=1)
    gateway.push([1, 2, 3])
    wait_for(lambda: gateway.query(scope="local")["count"] == 0)
    time.sleep(ROUND_S / 4)  # a slice's width, by the hub's clock
    gateway.ok("POST", "/v1/sync")
    assert "3 rows were dropped undelivered" in gateway.warnings
