"""An incident, as a real Prometheus sees it through one healthy node after the bad one has died."""

import json
import re
import time
from string import Template

import numpy as np
import pytest

from tests.support.incident import calls, holding
from tests.support.nodes import Cluster, wait_for
from tests.support.prometheus import scraping
from tests.support.tools import ROOT, require, run

pytestmark = [pytest.mark.processes, pytest.mark.tools, pytest.mark.xdist_group("incident metrics")]

STREAM, ROWS = "http.latency", 4000
EXPORTING = "--metrics-thresholds", "100,500", "--metrics-windows", "300,1800,3600,21600,999999"
BAD_NAME = 'web "3" \\ é'
_random = np.random.default_rng(1)
NOW = [calls(_random, ROWS), calls(_random, ROWS), calls(_random, ROWS, "v2", "/checkout")]
EARLIER = np.full(ROWS, 900.0)  # an outage of 20 minutes ago, which only the longer windows hold


def present(route=None):
    values = np.concatenate([body["samples"] for body in NOW])
    routes = np.concatenate([body["tags"]["route"] for body in NOW])
    return values if route is None else values[routes == route]


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    require("prometheus")
    folder = tmp_path_factory.mktemp("incident")
    with Cluster(folder) as cluster:
        first = cluster.start(*EXPORTING)
        nodes = [first, *(cluster.start("--name", name, seed=first) for name in ("b", BAD_NAME))]
        for node, body in zip(nodes, NOW, strict=True):
            node.define(["ms"], STREAM, tags=["route", "version"], window_s=600, history_s=86_400)
            node.push(stream=STREAM, **body)
        first.push(EARLIER, STREAM, times=[time.time() - 1200] * ROWS)
        holding(nodes, 4 * ROWS, STREAM, last=3600)
        wait_for(lambda: first.metric("dkde_odd_node"), 90, 0.5)
        nodes[-1].kill()
        wait_for(lambda: first.metric("dkde_nodes") == 2, 60, 0.5)
        with scraping([first], folder) as prometheus:
            wait_for(lambda: prometheus.series('dkde_count{window="21600"}'), 60, 0.5)
            yield first, prometheus


def by(prometheus, label, query):
    found = prometheus.series(query)
    assert len({labels.get(label) for labels, _ in found}) == len(found)
    return {labels.get(label): value for labels, value in found}


def test_promtool_finds_no_fault_with_tags_windows_and_odd_nodes(scraped):
    require("promtool")
    run("promtool", "check", "metrics", input=scraped[0].request("GET", "/metrics").body.decode())


def test_queries_of_the_first_release_still_give_all_present_rows(scraped):
    whole = 'label="", scope="cluster"'
    (p90,) = by(scraped[1], "stream", f'dkde_quantile{{{whole}, quantile="0.9"}}').values()
    assert p90 == pytest.approx(np.quantile(present(), 0.9), rel=0.01)
    assert by(scraped[1], "stream", f"dkde_count{{{whole}}}") == {STREAM: pytest.approx(3 * ROWS)}


def test_tags_pick_series_whose_counts_add_up(scraped):
    counts = by(scraped[1], "route", 'sum by (route) (dkde_count{scope="cluster", route!=""})')
    assert counts == pytest.approx({r: len(present(r)) for r in set(NOW[0]["tags"]["route"])})
    query = 'dkde_quantile{scope="cluster", quantile="0.99", route="/checkout"}'
    p99 = by(scraped[1], "version", query)
    assert p99["v1"] < 500 < p99["v2"]


def test_each_window_that_the_history_covers_has_the_share_of_its_own_rows(scraped):
    now, both = np.mean(present() > 500), np.mean(np.append(present(), EARLIER) > 500)
    query = 'dkde_share_above{label="", scope="cluster", threshold="500"}'
    found = by(scraped[1], "window", query)
    assert found.pop("300") is not None  # which rows it holds depends on how long this test took
    assert found == pytest.approx({None: now, "1800": both, "3600": both, "21600": both}, rel=0.02)


def test_the_budget_the_series_and_the_dead_host_alert(scraped):
    def alerts():
        found = scraped[1].get("/api/v1/alerts")["data"]["alerts"]
        keys = ("alertname", "label", "name")
        assert {tuple(map(alert["labels"].get, keys)) for alert in found} >= {
            ("DkdeBudgetBurning", None, None),
            ("DkdeFleetP99High", "{route=/checkout,version=v2}", None),
            ("DkdeOddNode", None, BAD_NAME),
        }
        return [alert["labels"]["alertname"] for alert in found]

    names = wait_for(alerts, 60, 0.5)
    assert names.count("DkdeOddNode") == names.count("DkdeFleetP99High") == 1
    assert "DkdeObjectiveUnwatched" not in names
    assert by(scraped[1], "route", "dkde_odd_node") == {"/checkout": 1}


def offered(prometheus, variable, chosen):
    """What Grafana lists for a variable."""
    query = Template(variable["query"]).substitute(chosen)
    if names := re.fullmatch(r"label_names\((.*)\)", query):
        found = prometheus.get("/api/v1/labels", **{"match[]": names[1]})["data"]
        return [name for name in found if re.search(variable["regex"].strip("/"), name)]
    selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
    return [labels[label] for labels, _ in prometheus.series(selector) if label in labels]


@pytest.mark.parametrize(
    "picked", [{}, {"tag": "route", "value": "/checkout", "tag2": "version", "value2": "v2"}]
)
def test_every_query_of_the_grafana_dashboard_finds_data(scraped, picked):
    _, prometheus = scraped
    dashboard = json.loads((ROOT / "deploy/grafana/dkde.json").read_text())
    chosen = {"__rate_interval": "1m"}
    for variable in dashboard["templating"]["list"][1:]:
        name, listed = variable["name"], offered(prometheus, variable, chosen)
        value = picked.get(name) or variable.get("current", {"value": listed[0]})["value"]
        assert value in (*listed, "$__all")
        assert not name.startswith("tag") or listed == ["route", "version"]
        chosen[name] = variable["allValue"] if value == "$__all" else value

    targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
    assert any("$tag" in target["expr"] for target in targets)
    for target in targets:
        query = Template(target["expr"]).substitute(chosen)
        found = wait_for(lambda query=query: prometheus.series(query), 60, 0.5)
        assert all(np.isfinite(value) for _, value in found), query
        legend = set(re.findall("{{(.*?)}}", target["legendFormat"]))
        assert legend <= set().union(*(labels for labels, _ in found)), query
        if picked and "$tag" in target["expr"]:
            assert {labels["label"] for labels, _ in found} == {"{route=/checkout,version=v2}"}
