import pytest

from tests.support.guides import Guide
from tests.support.nodes import wait_for

pytestmark = pytest.mark.processes

PORTS = [7420, 7421, 7422]


@pytest.mark.slow
def test_a_gateway_flags_against_the_fleet_even_while_cut_off(tmp_path):
    with Guide("guides/sensor-gateways.md", tmp_path, PORTS) as guide:
        gateway, alerts = guide.node(), tmp_path / "alerts.csv"

        def covers_the_fleet():
            summary = gateway.query(stream="climate")
            return summary["nodes"] == 3 and summary["count"] > 3000 and summary["age_s"] < 3

        def flagged(reading):
            return any(reading in row and row.endswith("yes") for row in alerts.read_text().split())

        guide.save("[streams.climate]", "gateway.toml")
        guide.run("dkde serve")
        guide.save("random.gauss", "sensor.py")
        guide.run("dkde push")
        wait_for(covers_the_fleet, 120, 0.3)
        assert "from 3 nodes" in guide.run("dkde summary").stdout

        scoring = guide.run("--only-unusual")
        wait_for(lambda: alerts.exists() and alerts.read_text(), 60)
        guide.run("echo 26,62")
        wait_for(lambda: flagged(",26,62,"))
        assert ",26,62," in guide.run("cat alerts.csv").stdout
        for column, value in (("temp", 26), ("humidity", 62)):
            assert 0.05 < gateway.query("/cdf", "climate", column=column, at=value)["cdf"][0] < 0.95
        assert guide.run("dkde baseline").stdout.endswith(",yes\n")

        guide.run("kill -STOP")
        wait_for(lambda: "is stale" in scoring.stderr, 60)
        assert "covered 1 of the 2 nodes" in guide.run("dkde status").stdout
        guide.run("echo 18,38")
        wait_for(lambda: flagged(",18,38,"))
        assert gateway.query(stream="climate")["count"] > 2000

        guide.run("kill -CONT")
        wait_for(covers_the_fleet, 60, 0.3)
        wait_for(lambda: "current now" in scoring.stderr)
        guide.run("kill $(jobs -p)")


@pytest.mark.slow
def test_after_a_restart_alone_the_baseline_still_holds_the_fleet(cluster, tmp_path):
    options = ["--min-nodes", 2, "--data-dir", tmp_path]
    gateway = cluster.start(*options)
    other = cluster.start(seed=gateway)
    gateway.push([1, 2])
    other.push([3])
    wait_for(lambda: round(gateway.query()["count"]) == 3)
    gateway.ok("PUT", "/v1/streams/default/baseline")
    other.kill()
    gateway.kill()
    gateway = cluster.start(*options)
    assert (gateway.query()["scope"], gateway.query()["count"]) == ("local", 2)
    assert gateway.query(scope="baseline")["max"] == [3]
