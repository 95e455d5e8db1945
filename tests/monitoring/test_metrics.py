"""`/metrics` as one node serves it."""

import gzip
import http.client
import re
import select
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client.openmetrics import parser as openmetrics
from prometheus_client.openmetrics.exposition import generate_latest

from tests.support.nodes import settled, wait_for
from tests.support.tools import ROOT, require, run

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("metrics")]


@pytest.mark.tools
def test_promtool_finds_no_fault_and_the_manual_lists_every_metric(node, cluster):
    require("promtool")
    node.push([[1, 2], [3, 5]], "lint", columns=['a"} 1\n#', "b\\"], labels=["x\ny", "é"])
    settled([node], 2, "lint")
    hub = cluster.start()
    gateway = cluster.start("--sync-interval", 3600, seed=hub)
    gateway.ok("POST", "/v1/sync")
    texts = [one.request("GET", "/metrics").body.decode() for one in (node, hub, gateway)]
    for text in texts:
        run("promtool", "check", "metrics", input=text)
    documented = re.findall(r"^\| `(dkde_\w+)", (ROOT / "docs/monitoring.md").read_text(), re.M)
    assert set(re.findall(r"^(?:# TYPE )?(dkde_\w+)", "".join(texts), re.M)) == set(documented)


def test_an_empty_stream_has_a_count_of_0_and_no_quantile(node):
    node.define(["a"], "empty")
    assert node.metric("dkde_count", stream="empty", scope="local") == 0
    assert node.metric("dkde_quantile", stream="empty") is None
    assert node.metric("dkde_drift", stream="empty") is None


def test_rows_are_counted_by_their_fate(node):
    def counts():
        rejected = node.metric("dkde_rejected_rows_total", reason="missing")
        return np.array([node.metric("dkde_accepted_rows_total"), rejected])

    before = counts()
    node.push([1, None, 2, 3], "fates")
    assert (counts() - before).tolist() == [3, 1]


def test_before_its_first_round_a_node_exports_nothing_as_the_clusters(cluster):
    node = cluster.start("--min-nodes", 2, "--metrics-quantiles", "0.5,1,0.5")
    node.push([4, 6, 8])
    assert node.metric("dkde_quantile", scope="local", quantile="0.5") == 6
    assert node.metric("dkde_quantile", scope="local") == 6 + 8
    assert node.metric("dkde_quantile", scope="cluster") is None
    assert node.metric("dkde_estimate_age_seconds") is None
    assert node.metric("dkde_nodes") == 0


def test_a_node_answers_while_scrapes_of_100_labels_share_one_rendering(cluster):
    node = cluster.start("--min-nodes", 2)
    rows = np.random.default_rng(1).lognormal(size=(30_000, 16))
    node.push(rows, labels=[f"/{at % 100}" for at in range(len(rows))])
    with ExitStack() as stack:
        scrapes = [
            stack.enter_context(closing(http.client.HTTPConnection(node.address, timeout=60)))
            for _ in range(5)
        ]
        for scrape in scrapes[:-1]:
            scrape.request("GET", "/metrics")
        scrapes[-1].request("GET", "/metrics", headers={"Accept-Encoding": "gzip"})
        answered_meanwhile = 0
        while not select.select([scrapes[0].sock], [], [], 0)[0]:
            answered_meanwhile += node.get("/healthz") == {"status": "ok"}
        *plain, packed = (scrape.getresponse().read() for scrape in scrapes)
        (body,) = {*plain, gzip.decompress(packed)}
    assert answered_meanwhile >= 10
    assert body.count(b"\ndkde_quantile{") == 101 * 16 * 4


def test_a_scrape_follows_each_change_of_either_side(cluster):
    node, other = cluster.start_many(2)
    node.push([1, 2, 3])
    wait_for(lambda: node.metric("dkde_quantile", scope="cluster", quantile="0.99") == 3)
    other.push([9])
    wait_for(lambda: node.metric("dkde_quantile", scope="cluster", quantile="0.99") == 9)
    node.push([7])
    assert node.metric("dkde_quantile", scope="local", quantile="0.99") == 7


def test_the_streams_lines_are_those_that_prometheus_client_would_write(node):
    node.push([[1e7, 2], [3e-9, 5]], "forms", columns=['a"} 1\n#', "b\\"], labels=["x\ny", "é"])
    settled([node], 2, "forms")
    accept = {"Accept": "application/openmetrics-text; version=1.0.0"}
    text = node.request("GET", "/metrics", headers=accept).body.decode()
    families = list(openmetrics.text_string_to_metric_families(text))
    assert generate_latest(SimpleNamespace(collect=lambda: families)).decode() == text
    assert text.count('stream="forms"') == 3 * (2 * 2 * 4 + 2 + 2)


def test_figures_that_lack_rows_do_not_look_sound(cluster, tmp_path):
    (tmp_path / "rows.csv").write_text("ms\n1\n2\n")
    definition = '[streams.default]\ncolumns = [{name = "ms"}]\nhistory_s = 600'
    (tmp_path / "node.toml").write_text(definition)
    node = cluster.start("--config", tmp_path / "node.toml")
    node.push([5])
    wait_for(lambda: node.metric("dkde_stream_caveats") == 0 < node.metric("dkde_history_bytes"))
    wait_for(lambda: node.metric("dkde_estimate_converged") == 1)
    cluster.start("--config", tmp_path / "node.toml", "--load", tmp_path / "rows.csv", seed=node)
    wait_for(lambda: "not in its history" in str(node.query().get("warnings")))
    wait_for(lambda: node.metric("dkde_stream_caveats", stream="default") == 1)
    assert node.metric("dkde_estimate_converged") == 0
