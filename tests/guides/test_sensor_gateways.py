import pandas as pd
import pytest

from tests.support.guides import Guide
from tests.support.nodes import wait_for

pytestmark = pytest.mark.processes

STATIONS = ["EWR", "JFK", "LGA"]


@pytest.mark.slow
def test_a_gateway_flags_against_the_fleet_offline_and_loses_no_reading(tmp_path):
    with Guide("guides/sensor-gateways.md", tmp_path, [7421, 7422, 7423]) as guide:
        hub, newark = guide.node(), guide.node(7421)

        def holds(node, count):
            return node.query(stream="weather")["count"] == pytest.approx(count)

        guide.run("rdatasets")
        past = {name: pd.read_csv(tmp_path / f"{name}.csv") for name in STATIONS}
        rows = sum(map(len, past.values()))
        guide.save("[streams.weather]", "fleet.toml")
        guide.run("--sync-interval")
        guide.run("dkde push $name")
        wait_for(lambda: holds(hub, rows))
        shown = guide.run("dkde gateways").stdout
        assert shown.count("on time") == 3
        answer = hub.query(
            "/quantiles", "weather", column="temp", q=0.5, by="station", last=604_800
        )
        for group in answer["groups"]:
            own = past[group["tags"]["station"]]
            recent = own[
                pd.to_datetime(own.time) >= pd.Timestamp(answer["start"], unit="s", tz="UTC")
            ]
            assert group["count"] == pytest.approx(len(recent))
            assert group["values"][0] == pytest.approx(recent.temp.median(), abs=1)

        guide.run("dkde sync --node 127.0.0.1:7421\n")
        guide.run("kill -KILL")
        flagged = guide.run("--only-unusual").stdout
        assert "1048.36" in flagged
        assert holds(newark, rows)
        status = wait_for(lambda: "24 rows wait" in newark.warnings and guide.run("dkde status"))
        assert "no seed has taken a call" in status.stdout

        assert "Delivered 24 rows" in guide.run("hub &\n").stdout
        wait_for(lambda: holds(hub, rows + 24))
        last = guide.run("--last 1h")
        assert "1048.36" in last.stdout
        guide.run("kill $(jobs -p)")
