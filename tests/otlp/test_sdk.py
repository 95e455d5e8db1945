"""The real SDK, set up by the variables in docs/opentelemetry.md alone, fills a cluster."""

import asyncio
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import aiohttp
import numpy as np
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.nodes import Cluster, Rest, wait_for
from tests.support.tools import ROOT

pytestmark = [pytest.mark.processes, pytest.mark.slow, pytest.mark.xdist_group("otlp-sdk")]

TOKEN = "a-token-for-opentelemetry"
HISTOGRAM, SPANS = "http.server.request.duration", "span.duration"
PAGE = (ROOT / "docs/opentelemetry.md").read_text()
BASIC, BETTER, START, ASK = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdk")
    (folder / "api.token").write_text(TOKEN)
    (folder / "service.py").symlink_to(Path(__file__).with_name("service.py"))
    return folder


@pytest.fixture(scope="module")
def nodes(folder):
    with Cluster(folder) as cluster:
        yield cluster.start_many(2, "--api-token-file", folder / "api.token", token=TOKEN)


@contextmanager
def service(folder, name, url, *blocks):
    script = "".join(blocks) + "exec " + START.splitlines()[-1]
    script = script.replace("http://127.0.0.1:7420", url).replace("=shop", f"={name}")
    env = {key: value for key, value in os.environ.items() if not key.startswith("OTEL_")}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["sh", "-ec", script], cwd=folder, env=env, text=True, **pipes) as run:
        try:
            yield int(run.stdout.readline())
            _, complaints = run.communicate("", timeout=90)  # the SDK sends the rest as it ends
            assert run.returncode == 0, complaints
        finally:
            run.kill()


@contextmanager
def tapped(node):
    """A URL that leads to the node, and the durations of the spans that pass."""
    durations = {}

    class Tap(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                for sender in ExportTraceServiceRequest.FromString(body).resource_spans:
                    for span in (span for scope in sender.scope_spans for span in scope.spans):
                        took_ns = span.end_time_unix_nano - span.start_time_unix_nano
                        durations[span.span_id] = took_ns / 1e9
            answer = Rest(node.url).request("POST", self.path, body, dict(self.headers))
            self.send_response(answer.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Tap) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", durations
        finally:
            server.shutdown()


def call(port, count):
    """One call in ten fails. The waits are long beside the work, so both signals time the same."""
    waits = np.random.default_rng(count).lognormal(-2, 0.5, count)

    async def calls():
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:

            async def one(number, wait_s):
                async with session.get(f"/{'cart' if number % 10 else 'fail'}/{wait_s}"):
                    pass

            await asyncio.gather(*map(one, range(count), waits))

    asyncio.run(calls())


def of_service(node, stream, name, count):
    def answer():
        where = {"where.service.name": name, "by": "http.route,http.response.status_code"}
        found = node.query("/quantiles", stream, q="0.5,0.99", **where)
        assert (found["scope"], found["count"]) == ("cluster", pytest.approx(count, rel=1e-9))
        return found

    found = wait_for(answer, 60, 0.2)
    assert [(*group["tags"].values(), round(group["count"])) for group in found["groups"]] == [
        ("/cart/{seconds}", "200", count * 0.9),
        ("/fail/{seconds}", "500", count * 0.1),
    ]
    return found


def test_exponential_histograms_and_spans_give_exact_counts_and_close_quantiles(folder, nodes):
    with tapped(nodes[0]) as (url, spans), service(folder, "fine", url, BASIC, BETTER) as port:
        call(port, 2000)
    truth = np.quantile(list(spans.values()), [0.5, 0.99])
    for stream, tolerance in ((SPANS, 0.01), (HISTOGRAM, 0.03)):
        found = of_service(nodes[1], stream, "fine", 2000)
        assert found["values"] == pytest.approx(truth, rel=tolerance)
        assert "coarse" not in str(found.get("warnings"))
    ask = ASK.replace("http://127.0.0.1:7420", nodes[1].url)
    asked = subprocess.run(ask, shell=True, cwd=folder, capture_output=True, text=True, check=True)
    assert "/cart/{seconds}" in asked.stdout


def test_the_default_cumulative_buckets_count_exactly_and_every_node_warns_of_them(folder, nodes):
    with service(folder, "plain", nodes[1].url, BASIC) as port:
        call(port, 300)
        of_service(nodes[0], HISTOGRAM, "plain", 300)
        call(port, 200)
    for node in nodes:
        found = of_service(node, HISTOGRAM, "plain", 500)
        exact = of_service(node, SPANS, "plain", 500)["values"]
        assert np.abs(np.log(np.divide(found["values"], exact))).max() < np.log(2.5)  # a bucket
        assert any("coarse buckets" in warning for warning in found["warnings"])
        assert "OTLP" not in node.warnings
