"""StatsD's tags and history, on real nodes."""

import numpy as np
import pytest
from datadog.dogstatsd import DogStatsd

from dkde_node import _limits as limits
from tests.monitoring.statsd_port import port_of, send
from tests.support.incident import holding
from tests.support.nodes import Cluster, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("statsd tags")]

LISTENING = "--statsd", "127.0.0.1:0", "--statsd-tags", "route,version"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("tags")) as cluster:
        yield cluster.start(*LISTENING, "--statsd-label", "team")


def counts(node, stream, by):
    groups = node.query("/quantiles", stream, q=0.5, by=by)["groups"]
    return {tuple(group["tags"].values()): round(group["count"]) for group in groups}


def test_lines_count_under_the_tags_that_they_have(node):
    statsd = DogStatsd("127.0.0.1", port_of(node), disable_telemetry=True)
    for tags in (["route:/a", "version:1", "team:x"], ["version:1", "route:/a", "host:h"]):
        statsd.timing("some", 1, tags=tags)
    for tags in (["route:/é"], ["host:h"], None):
        statsd.timing("some", 2, tags=tags)
    statsd.close_socket()
    send(node, b"some,route=/a,version=2,team=x:3|ms")
    (summary,) = holding([node], 6, "some")
    assert summary["class_counts"] == {"x": 2}
    assert node.query(stream="some", **{"where.route": "/a", "where.version": "1"})["count"] == 2
    assert node.query(stream="some", **{"where.route": "/é"})["count"] == 1
    assert node.query(stream="some", **{"where.route": ""})["count"] == 2


def test_a_defined_stream_warns_only_of_the_tags_that_it_leaves_out(node):
    node.define(["ms"], "defined", tags=["route"])
    send(node, b"defined:1|ms|#route:/a")
    wait_for(lambda: node.query(stream="defined", scope="local")["count"] == 1)
    assert "rows of 'defined'" not in node.warnings
    send(node, b"defined:1|ms|#route:/a,version:1")
    wait_for(lambda: "rows of 'defined' count without the tags ['version']" in node.warnings)
    assert node.query(stream="defined", scope="local")["count"] == 2


def test_rows_past_the_limits_count_under_other(node):
    routes = limits.MAX_LABELS + 50
    lines = [b"wide:1|ms|#route:/%d" % at for at in range(routes)]
    send(node, b"\n".join([*lines, b"wide:1|ms|#route:" + b"x" * 300]))
    holding([node], routes + 1, "wide")
    found = counts(node, "wide", "route")
    assert sum(found.values()) == routes + 1
    assert found["other",] >= 51
    assert "count under the tag value 'other'" in node.warnings


def test_a_killed_nodes_timers_stay_in_the_answers(cluster):
    survivor, doomed = cluster.start_many(2, *LISTENING)
    slow = np.random.default_rng(1).lognormal(6, 0.5, 1000).round(3)
    send(survivor, b"calls:10|ms|#route:/fast")
    send(doomed, b"\n".join(b"calls:%.3f|ms|#route:/slow" % value for value in slow))
    holding([survivor, doomed], 1001, "calls")
    doomed.process.kill()
    wait_for(lambda: survivor.query(stream="calls")["nodes"] == 1)
    answer = survivor.query("/quantiles", "calls", q="0.5,0.99", **{"where.route": "/slow"})
    assert answer["count"] == pytest.approx(1000)
    assert answer["values"] == pytest.approx(np.quantile(slow, [0.5, 0.99]), rel=0.01)
