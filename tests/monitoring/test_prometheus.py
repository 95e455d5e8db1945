"""The shipped rules, on a real Prometheus that scrapes real nodes."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tests.support.nodes import Cluster, settled, wait_for
from tests.support.prometheus import DEPLOY, scraping
from tests.support.tools import ROOT, require, run

pytestmark = [pytest.mark.processes, pytest.mark.tools, pytest.mark.xdist_group("prometheus")]

TOKEN = "a-token-for-prometheus"
STREAM, ROWS = "http.latency", 2000
ODD = 'GET "/a\\b" <i>\n{é}'
_random = np.random.default_rng(1)
# The last node is slow at one endpoint.
LATENCIES = [
    {"/pay": _random.lognormal(middle, 0.5, ROWS), ODD: _random.lognormal(3, 0.5, ROWS)}
    for middle in (4, 4, 6)
]


def pooled(label):
    return np.concatenate([own[label] for own in LATENCIES])


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    require("prometheus")
    folder = tmp_path_factory.mktemp("fleet")
    (folder / "token").write_text(f"{TOKEN}\n")
    with Cluster(folder) as cluster:
        nodes = cluster.start_many(3, "--api-token-file", folder / "token", token=TOKEN)
        for node, own in zip(nodes, LATENCIES, strict=True):
            for label, values in own.items():
                node.push(values, STREAM, labels=[label] * ROWS)
        settled(nodes, 6 * ROWS, STREAM)
        authorization = {"credentials_file": str(folder / "token")}
        with scraping(nodes, folder, authorization=authorization) as prometheus:
            yield nodes, prometheus


def test_the_rules_pass_their_own_tests():
    require("promtool")
    run("promtool", "check", "config", DEPLOY / "prometheus.yml")
    cases = Path(__file__).with_name("alerts_test.yml")
    run("promtool", "test", "rules", cases)
    rules = re.findall(r"- alert: (\w+)", (DEPLOY / "alerts.yml").read_text())
    assert set(rules) == set(re.findall(r"alertname: (\w+)", cases.read_text()))
    assert all(f"`{rule}`" in (ROOT / "docs/alerts.md").read_text() for rule in rules)


def test_prometheus_holds_the_pooled_p99_of_each_label(fleet):
    _, prometheus = fleet
    exact = {label: np.quantile(pooled(label), 0.99) for label in ("/pay", ODD)}

    def matches():
        found = prometheus.series('job:dkde_quantile:max{quantile="0.99", label!=""}')
        return {labels["label"]: value for labels, value in found} == pytest.approx(exact, rel=0.02)

    assert wait_for(matches, 60, 0.5)


def test_drift_is_the_kolmogorov_smirnov_distance_from_the_pool(fleet):
    nodes, prometheus = fleet
    exact = {
        node.address: stats.ks_2samp(own["/pay"], pooled("/pay"), method="asymp").statistic
        for node, own in zip(nodes, LATENCIES, strict=True)
    }

    def matches():
        found = prometheus.series('dkde_drift{label="/pay"}')
        return {key["instance"]: value for key, value in found} == pytest.approx(exact, abs=0.01)

    assert wait_for(matches, 60, 0.5)


def test_the_slow_endpoint_and_the_odd_node_alert_and_nothing_else_does(fleet):
    nodes, prometheus = fleet

    def only_those():
        found = prometheus.get("/api/v1/alerts")["data"]["alerts"]
        keys = ("alertname", "label", "instance")
        assert {tuple(map(alert["labels"].get, keys)) for alert in found} == {
            ("DkdeFleetP99High", "/pay", None),
            ("DkdeNodeUnlikeFleet", "/pay", nodes[-1].address),
            ("DkdeOddNode", None, None),
        }
        return True

    wait_for(only_those, 60, 0.5)
