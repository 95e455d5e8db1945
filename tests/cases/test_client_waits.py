"""The client waits for as long as a busy node asks."""

import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dkde_node import BusyError, Client
from tests.support.nodes import dkde


class BusyOnce(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.times.append(time.monotonic())
        busy = len(server.times) == 1
        self.send_response_only(server.status if busy else 200)
        for name, value in server.asks.items():
            self.send_header(name, value)
        self.end_headers()
        problem = b'{"title": "Busy", "status": 429, "detail": "too much work"}'
        self.wfile.write(problem if busy else b'{"streams": []}')


@pytest.fixture
def busy():
    with ThreadingHTTPServer(("127.0.0.1", 0), BusyOnce) as server:
        server.times, server.status = [], 429
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "asks"),
    [
        (429, {"Retry-After": "1"}),
        (
            503,
            {"Retry-After": formatdate(1001, usegmt=True), "Date": formatdate(1000, usegmt=True)},
        ),
    ],
    ids=["seconds", "a date by a clock that is wrong"],
)
def test_the_retry_comes_no_sooner_than_was_asked(busy, status, asks):
    busy.status, busy.asks = status, asks
    with Client(busy.url, retry_s=1) as client:
        assert client.streams() == []
    assert busy.times[1] - busy.times[0] >= 0.99


def test_a_wait_past_the_budget_is_reported_and_not_begun(busy):
    busy.asks = {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}
    with Client(busy.url) as client, pytest.raises(BusyError, match=r"work.*wait of 3.*retry_s"):
        client.streams()
    assert len(busy.times) == 1


@pytest.mark.processes
def test_a_command_says_so_too(busy):
    busy.asks = {"Retry-After": "120"}
    result = dkde("streams", "--node", busy.url)
    assert result.returncode == 1
    assert "wait of 120 s" in result.stderr


@pytest.mark.parametrize("text", ["soon", "-5", "Mon, 01 Jan 99999 00:00:00 GMT", formatdate(0)])
def test_a_senseless_wait_is_passed_over(busy, text):
    busy.asks = {"Retry-After": text}
    with Client(busy.url) as client:
        assert client.streams() == []
