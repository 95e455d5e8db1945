"""Input at and past each limit, on a node whose container has 512 MB. `-s` prints the times."""

import gzip
import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgpack
import numpy as np
import pytest

from dkde_node import _limits as limits
from tests.deploy.containers import ON_THE_ENGINE, Network, inspect
from tests.support.nodes import wait_for

pytestmark = ON_THE_ENGINE

STREAM = "/v1/streams/default"
SAMPLES = "/v1/streams/other/samples"
CSV, GZIP = {"Content-Type": "text/csv"}, {"Content-Encoding": "gzip"}
NDJSON = {"Content-Type": "application/x-ndjson"}
ROOM = limits.MAX_REQUEST_BYTES - 100


def filled(start, item, end):
    """A body just inside the limit on bytes."""
    return start + item * (ROOM // len(item)) + end


def bomb():
    return gzip.compress(b" " * (1 << 30), 1)


def columns(count):
    return {"columns": [{"name": f"c{number}"} for number in range(count)]}


# The method, path, body, headers and status, and a part of the cause.
PAST = {
    "bytes": ("POST", SAMPLES, lambda: b" " * (ROOM + 101), {}, 413, "limit"),
    "bytes in chunks": ("POST", SAMPLES, lambda: iter([b" " * ROOM] * 2), {}, 413, "limit"),
    "bytes once inflated": ("POST", SAMPLES, bomb, GZIP, 413, "decompressed"),
    "a small body": ("PUT", STREAM, lambda: b" " * 70_000, {}, 413, "65,536"),
    "rows": ("POST", SAMPLES, lambda: {"samples": [1] * 200_001}, {}, 413, "200,000"),
    "tiny rows": (
        "POST",
        SAMPLES,
        lambda: filled(b'{"samples":[', b"[],", b"[]]}"),
        {},
        413,
        "rows",
    ),
    "tiny values": (
        "POST",
        SAMPLES,
        lambda: filled(b'{"samples":[', b"1,", b"1]}"),
        {},
        413,
        "rows",
    ),
    "one long row": ("POST", SAMPLES, lambda: {"samples": [[1.5] * 3_999_000]}, {}, 422, "16"),
    "one long number": (
        "POST",
        SAMPLES,
        lambda: filled(b'{"samples":[', b"9", b"]"),
        {},
        422,
        "JSON",
    ),
    "nesting": ("POST", SAMPLES, lambda: b'{"samples":' + b"[" * 700_000, {}, 422, "expected"),
    "CSV rows": ("POST", SAMPLES, lambda: filled(b"a\n", b"1\n", b""), CSV, 413, "200,000"),
    "a CSV line": ("POST", SAMPLES, lambda: filled(b"a\n", b"1,", b""), CSV, 413, "line"),
    "NDJSON nesting": ("POST", SAMPLES, lambda: b'{"a":' * 100_000, NDJSON, 413, "100"),
    "columns": ("PUT", "/v1/streams/other", lambda: columns(17), {}, 422, "16"),
    "a name": (
        "POST",
        f"/v1/streams/{'s' * 201}/samples",
        lambda: {"samples": [1]},
        {},
        422,
        "200",
    ),
    "points": ("POST", f"{STREAM}/pdf", lambda: {"points": [[1, 1]] * 100_001}, {}, 413, "100,000"),
    "a grid": ("GET", f"{STREAM}/grid?size=513", None, {}, 413, "262,144"),
    "draws": ("GET", f"{STREAM}/draw?n=100001", None, {}, 422, "100000"),
    "levels": ("GET", f"{STREAM}/quantiles?q={'1,' * 1000}1", None, {}, 422, "1000"),
    "kernels": ("GET", f"{STREAM}/mixture?kernels=129", None, {}, 422, "128"),
    "a message": ("POST", "/gossip", lambda: b"\0" * (5 << 20), {}, 413, "limit"),
    "an inflated message": ("POST", "/gossip", bomb, GZIP, 413, "decompressed"),
    "a message's items": (
        *("POST", "/gossip", lambda: msgpack.packb([1, [[[[]] * 1000] * 1000] * 3])),
        *({}, 400, "200000 items"),
    ),
}


@pytest.fixture(scope="module")
def node(image, tmp_path_factory):
    with Network(image, tmp_path_factory.mktemp("secrets")) as network:
        # A larger share of the processors, so that only its own load can make the node stall.
        capped = ["--memory=512m", "--memory-swap=512m", "--cpu-shares=16384"]
        node = network.start("serve", "--insecure", "--cycle=0.1", options=capped)
        node.wait_until_serving().push(np.random.default_rng(0).normal(size=(5000, 2)))
        yield node
        status = Path(f"/proc/{inspect(node.name)['State']['Pid']}/status").read_text()
        print(f"\npeak memory: {int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MiB")


@pytest.mark.parametrize("limit", PAST)
def test_input_past_a_limit_is_refused_with_its_cause_and_changes_nothing(node, limit):
    method, path, make_body, headers, status, cause = PAST[limit]
    body = make_body and make_body()
    began = time.monotonic()
    answer = node.request(method, path, body, headers)
    print(f"\n{limit}: refused in {time.monotonic() - began:.2f} s")
    assert (answer.status, cause in answer.detail) == (status, True), answer.detail
    assert node.query(scope="local")["count"] == 5000
    assert node.request("GET", "/v1/streams/other").status == 404


def test_refused_bodies_do_not_pile_up(node):
    body = filled(b"a\n", b"1\n", b"")
    assert {node.request("POST", SAMPLES, body, CSV).status for _ in range(12)} == {413}


def test_many_of_the_largest_uploads_at_once_are_taken_or_told_to_wait(node):
    rows = np.random.default_rng(0).normal(size=(100_000, 16))
    body = json.dumps({"samples": rows.tolist()}).encode()
    with ThreadPoolExecutor(10) as pool:
        answers = pool.map(
            lambda _: node.request("POST", "/v1/streams/wide/samples", body), range(10)
        )
        statuses = [answer.status for answer in answers]
    assert set(statuses) == {200, 429}
    assert node.query(stream="wide", scope="local")["count"] == 100_000 * statuses.count(200)
    node.ok("DELETE", "/v1/streams/wide")


def test_a_flood_of_slow_queries_is_told_to_wait_while_rounds_and_probes_go_on(node):
    def ask(number):
        connection = http.client.HTTPConnection(node.address, timeout=0.001)
        wait_for(lambda: _connected(connection))
        connection.request("GET", f"{STREAM}/grid?size=512&bandwidth=1.{number}")
        return connection

    wait_for(lambda: "stalled" not in node.warnings)  # by the bodies of the tests before
    waiting = [ask(number) for number in range(2 * limits.MAX_WAITING_JOBS - 100)]
    try:
        assert "send fewer at once" in wait_for(lambda: _refusal(node))
        first = node.get("/v1/node")["estimate"]["round"]
        wait_for(lambda: node.get("/v1/node")["estimate"]["round"] > first + 1)
        assert node.get("/healthz") == {"status": "ok"}
        assert "stalled" not in node.warnings
    finally:
        for connection in waiting:
            connection.close()


def _connected(connection):
    with suppress(TimeoutError):
        connection.connect()
        return True
    return False


def _refusal(node):
    answer = node.request("GET", f"{STREAM}/grid?size=2")
    return answer.status == 429 and answer.detail
