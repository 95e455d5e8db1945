"""`/metrics` follows `Accept` and `Accept-Encoding`."""

import gzip

import pytest
from prometheus_client.openmetrics import parser as openmetrics
from prometheus_client.parser import text_string_to_metric_families

from tests.support.nodes import settled, wait_for
from tests.support.prometheus import scraping

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("scrape formats")]

OPENMETRICS = "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5"


@pytest.fixture(scope="module", autouse=True)
def rows(node):
    node.push([1, 2, 3], labels=['a"\\\n', "é", "é"])
    settled([node], 3)


def series(families):
    return {
        (sample.name, frozenset(sample.labels.items()))
        for family in families
        for sample in family.samples
    }


def plain_series(node):
    return series(text_string_to_metric_families(node.request("GET", "/metrics").body.decode()))


def test_openmetrics_is_sent_to_who_asks_and_holds_the_same_series(node):
    answer = node.request("GET", "/metrics", headers={"Accept": OPENMETRICS})
    assert answer.headers["Content-Type"].startswith("application/openmetrics-text")
    found = series(openmetrics.text_string_to_metric_families(answer.body.decode()))
    assert found == plain_series(node)


@pytest.mark.parametrize("accept", ["text/plain;version=0.0.4", "*/*", "image/png"])
def test_anyone_else_gets_the_text_format_that_all_scrapers_read(node, accept):
    answer = node.request("GET", "/metrics", headers={"Accept": accept})
    assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")


def test_the_body_is_compressed_only_for_who_accepts_gzip(node):
    packed = node.request("GET", "/metrics", headers={"Accept-Encoding": "br, gzip"})
    assert packed.headers["Content-Encoding"] == "gzip"
    text = gzip.decompress(packed.body).decode()
    assert series(text_string_to_metric_families(text)) == plain_series(node)
    plain = node.request("GET", "/metrics", headers={"Accept-Encoding": "br"})
    assert ("Content-Encoding" in plain.headers, plain.body[:6]) == (False, b"# HELP")


@pytest.mark.tools
def test_a_real_prometheus_takes_openmetrics_and_keeps_every_name(node, tmp_path):
    with scraping([node], tmp_path) as prometheus:
        found = wait_for(lambda: prometheus.series('{__name__=~"dkde_.*|process_.*"}'), 60, 0.2)
        kinds = prometheus.get("/api/v1/metadata")["data"]
    assert {labels["__name__"] for labels, _ in found} == {name for name, _ in plain_series(node)}
    assert kinds["dkde_build"][0]["type"] == "info"  # a type that only OpenMetrics has
