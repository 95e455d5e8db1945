"""The directories of a hub, a gateway and a site, as release 0.2.0 wrote them, open whole.

The three nodes ran for a few seconds from the Unix time `WRITTEN_AT`.
"""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from tests.support.incident import holding
from tests.support.nodes import wait_for
from tests.support.odd_machine import OddMachine
from tests.support.otlp import CUMULATIVE, explicit, histogram, metrics, send

pytestmark = pytest.mark.processes

VERSION_2 = Path(__file__).parents[1] / "fixtures" / "storage-v2"
WRITTEN_AT = 1_800_000_000


@pytest.fixture
def start(cluster, tmp_path):
    """On a copy of a directory, after a reboot and two minutes."""
    machine = OddMachine(tmp_path)
    machine.set(clock_offset_s=WRITTEN_AT + 120 - time.time(), boot_id="another")
    shutil.copytree(VERSION_2, tmp_path / "data")

    def on(name, *options):
        own = "--data-dir", tmp_path / "data" / name, "--name", name, "--cluster", "fixture"
        return cluster.start(*own, *options, **machine.options)

    return on


def test_a_hub_has_its_history_by_tag_and_time_and_its_list_of_gateways(start):
    hub = start("hub")
    holding([hub], 130, "api")
    by_route = hub.query("/quantiles", "api", q=0.5, by="route", last=3000)["groups"]
    assert {group["tags"]["route"]: (group["count"], *group["values"]) for group in by_route} == {
        "/cart": pytest.approx((50, 75)),
        "/pump": pytest.approx((30, 215)),
    }
    earlier = hub.query(stream="api", last=3000, ago=3000)
    assert (earlier["count"], earlier["min"], earlier["max"]) == (50, [1], [50])
    assert [gateway["name"] for gateway in hub.get("/v1/gateways")["gateways"]] == ["gateway"]
    assert {stream["name"] for stream in hub.get("/v1/streams")["streams"]} == {
        "api",
        "table",
        "duration",
    }


def test_a_hub_has_its_table_and_baseline_and_takes_no_request_twice(start):
    hub = start("hub")
    for scope in "local", "baseline":
        assert hub.query(stream="table", scope=scope)["count"] == 600
        shares = hub.query("/cdf", "table", scope=scope, column="flag", at=0.5)["cdf"]
        assert shares == pytest.approx([2 / 3])
        median = hub.query("/quantiles", "table", scope=scope, column="gappy", q=0.5)["values"]
        assert median == pytest.approx([np.median(np.arange(100, 600))], rel=0.01)

    body = {"samples": [1, 2, 3]}
    again = hub.request("POST", "/v1/streams/api/samples", body, {"Idempotency-Key": "k"})
    assert "other rows" in again.detail
    later = explicit(range(1, 26), WRITTEN_AT + 1, WRITTEN_AT + 100)
    send(hub, metrics(histogram("duration", [later], CUMULATIVE)))
    assert hub.query(stream="duration", scope="local")["count"] == 25, "it had 20 of them"


def test_a_gateway_has_the_clusters_estimate_and_delivers_the_rows_that_wait(start):
    hub = start("hub")
    options = "--sync-interval", 3600, "--seed", hub.address
    hub.freeze()
    gateway = start("gateway", *options)
    assert gateway.query(stream="api")["count"] == pytest.approx(130)
    assert gateway.get("/v1/node")["calls"]["waiting_rows"] == 5
    hub.thaw()
    gateway.ok("POST", "/v1/sync")
    holding([hub], 135, "api")


def test_a_site_has_its_releases_and_what_it_holds_back(start):
    site = start("site", "--min-rows", 10)
    audit = site.get("/v1/audit")
    assert sorted(one["count"] for one in audit["held_back"]) == [3, 7]
    assert site.query(stream="ages", scope="local")["count"] == 40
    site.ok("POST", "/v1/streams/ages/samples", {"samples": list(range(21, 61))}, replace="true")
    assert site.get("/v1/audit")["streams"] == audit["streams"], "the same rows are not cut anew"
    site.push(list(range(7)), "rare")
    assert site.query(stream="rare", scope="local")["count"] == 10


def test_a_site_has_the_history_from_before_it_was_one(start):
    node = start("site")
    wait_for(lambda: node.query(stream="before")["count"] == 7)
    assert node.query(stream="before")["max"] == [6]
