import re
from datetime import datetime

import pytest
from scipy import stats

from tests.support.guides import Guide
from tests.support.nodes import wait_for
from tests.support.prometheus import DEPLOY
from tests.support.tools import ROOT, require

pytestmark = [pytest.mark.processes, pytest.mark.tools]

PORTS = [7420, 7421, 7422, 8125, 8126, 8127, 9090]
MEDIANS_MS = {
    ("/search", "v41"): 30,
    ("/search", "v42"): 30,
    ("/checkout", "v41"): 80,
    ("/checkout", "v42"): 800,
}


def lines_of(output):
    return [line.split() for line in output.stdout.splitlines()[1:]]


def named_in(output):
    return re.findall(r"^(\S+) is unlike", output.stdout, re.MULTILINE)


def test_the_incident_is_explained_after_its_host_died_and_a_fleet_alerts(tmp_path):
    require("prometheus", "promtool")
    with Guide("guides/fleet-latency.md", tmp_path, PORTS, {"TZ": "UTC"}) as guide:
        work_the_incident(guide)
        set_up_a_fleet(guide)


def work_the_incident(guide):
    demo = guide.shell(f"{guide.block('dkde demo').strip()} --cycle 0.1 &")
    wait_for(lambda: "Ctrl-C" in demo.stderr or "Error" in demo.stderr, 300, 0.3)
    assert "web-4 is unlike" in demo.stdout, demo.stderr
    assert guide.node().get("/v1/node")["estimate"]["nodes"] <= 4
    kept, served = re.search(r"has ([\d,]+) of the ([\d,]+) calls", demo.stdout).groups()
    assert 4 * 60 * 24 < int(kept.replace(",", "")) <= int(served.replace(",", ""))
    deployed = re.search(r"At (.{19}) UTC", demo.stderr)[1]

    guide.run("export")
    groups = lines_of(guide.run("--by route,version --last"))
    assert [line[:2] for line in groups if float(line[-1]) > 1_000] == [["/checkout", "v42"]]
    steps = lines_of(guide.run("--step 1m"))
    first_bad = next(line for line in steps if float(line[-1]) > 1_000)
    assert datetime.fromisoformat(" ".join(first_bad[:2])) == datetime.fromisoformat(deployed)
    assert "● p99 of route=/checkout" in guide.run("dkde plot").stdout
    odd = guide.run("odd-nodes --last")
    assert named_in(odd) == ["web-4"]
    assert "With route=/checkout, ms is " in odd.stdout
    ask_the_readmes_question(guide)
    guide.shell("kill $! && wait $!")


def ask_the_readmes_question(guide):
    def but_for_figures(text):
        return re.sub(r"(?<= )[\da-f:,.-]*\d[\da-f]*", "", text)

    readme = (ROOT / "README.md").read_text()
    question, printed = re.search(r"\$ \./dev (.*?)\n(.*?)```", readme, re.DOTALL).groups()
    assert but_for_figures(guide.shell(f"dkde {question}").stdout) == but_for_figures(printed)


def set_up_a_fleet(guide):
    for file in DEPLOY.iterdir():
        quicker = file.read_text().replace("_interval: 15s", "_interval: 2s")
        (guide.folder / file.name).write_text(guide.localised(quicker))
    calls = {key: stats.lognorm(0.2, scale=median) for key, median in MEDIANS_MS.items()}

    def has_noticed():
        found = guide.node().query("/odd-nodes", stream="http.latency")
        return found["count"] > 6_000 and [node["name"] for node in found["odd_nodes"]] == ["web-3"]

    def prometheus_has_each_share():
        found = re.findall(r'route="(.*?)", version="(.*?)"} => (\S+)', guide.run("max by").stdout)
        expected = {key: own.sf(500) for key, own in calls.items()}
        return {(a, b): float(x) for a, b, x in found} == pytest.approx(expected, abs=0.02)

    def alerts():
        lines = guide.run("9090 ALERTS").stdout.strip().splitlines()
        labels = [dict(re.findall(r'(\w+)="(.*?)"', line)) for line in lines]
        return {(one["alertname"], one.get("name")) for one in labels}

    guide.save("statsd-tags", "fleet.toml")
    guide.run("dkde serve")
    guide.save("DogStatsd", "app.py")
    guide.run("python app.py")
    guide.run("--config.file")
    wait_for(has_noticed, 180, 0.3)
    answers = guide.run("odd-nodes http.latency")
    assert named_in(answers) == ["web-3"]
    printed = {tuple(line[:2]): float(line[-1]) for line in lines_of(answers)[:4]}
    # The application draws at random, so this allows over four standard errors.
    assert printed == pytest.approx({key: own.ppf(0.99) for key, own in calls.items()}, rel=0.15)

    wait_for(prometheus_has_each_share, 90, 1)
    expected = {("DkdeFleetP99High", None), ("DkdeBudgetBurning", None), ("DkdeOddNode", "web-3")}
    wait_for(lambda: alerts() == expected, 90, 1)
    guide.run("kill")
    assert not any("Traceback" in log.read_text() for log in guide.folder.glob("web-*.log"))
