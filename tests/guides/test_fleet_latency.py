import re

import pytest
from scipy import optimize, stats

from tests.support.guides import Guide
from tests.support.nodes import wait_for
from tests.support.prometheus import DEPLOY
from tests.support.tools import require

pytestmark = [pytest.mark.processes, pytest.mark.tools]

PORTS = [7420, 7421, 7422, 8125, 8126, 8127, 9090]


def about_the_p99_of(*medians):
    """The application draws at random, so this allows over four standard errors."""
    hosts = stats.lognorm(0.4, scale=medians)
    return pytest.approx(optimize.brentq(lambda x: hosts.cdf(x).mean() - 0.99, 1, 1e4), rel=0.22)


def test_prometheus_alerts_on_the_fleets_p99_and_on_the_odd_host(tmp_path):
    require("prometheus", "promtool")
    with Guide("guides/fleet-latency.md", tmp_path, PORTS) as guide:
        for file in DEPLOY.iterdir():
            quicker = file.read_text().replace("_interval: 15s", "_interval: 2s")
            (tmp_path / file.name).write_text(guide.localised(quicker))

        def covers_the_fleet():
            summary = guide.node().query(stream="http.latency", label="/checkout")
            return summary["nodes"] == 3 and summary["converged"] and summary["count"] > 3000

        def printed_p99(block):
            last_line = guide.run(block).stdout.splitlines()[-1]
            return float(last_line.split()[-1].replace(",", ""))

        def prometheus_has_each_p99():
            found = re.findall(r'"(/\w+)"} => (\S+)', guide.run("max by (label)").stdout)
            return {label: float(value) for label, value in found} == {
                "/checkout": about_the_p99_of(80, 80, 320),
                "/search": about_the_p99_of(30),
            }

        def alerts():
            lines = guide.run("9090 ALERTS").stdout.strip().splitlines()
            labels = [dict(re.findall(r'(\w+)="(.*?)"', line)) for line in lines]
            return {(one["alertname"], one.get("label"), one.get("instance")) for one in labels}

        guide.run("dkde serve")
        guide.save("DogStatsd", "app.py")
        guide.run("python app.py")
        wait_for(covers_the_fleet, 180, 0.3)
        assert printed_p99("/checkout\n") == about_the_p99_of(80, 80, 320)
        assert printed_p99("--scope local") == about_the_p99_of(80)

        guide.run("--config.file")
        wait_for(prometheus_has_each_p99, 90, 1)
        expected = {
            ("DkdeFleetP99High", "/checkout", None),
            ("DkdeNodeUnlikeFleet", "/checkout", guide.node(7422).address),
        }
        wait_for(lambda: alerts() == expected, 90, 1)
        guide.run("kill")
        assert not any("Traceback" in log.read_text() for log in tmp_path.glob("host*.log"))
