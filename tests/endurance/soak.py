"""Twelve nodes under ingest, queries and churn. Those that stay up must not grow."""

import secrets
import shutil
import time
import uuid

import numpy as np
import psutil

from tests.support.nodes import settled

NODES, STEADY = 12, 8  # the others are stopped, killed or replaced in turn
MEASURES = {"memory, MB": 0.05, "open files": 0.25, "disk, MB": 0.1}  # with the growth allowed

_CHURN_EVERY_S = 15
_TURN_S = 0.5
_WINDOW_S = 60
_POINTS = {"points": [[40.0, 0.5], [900.0, 0.1]]}
_QUERIES = [
    ("GET", "", None),
    ("GET", "/quantiles?column=rtt_ms", None),
    ("GET", "/pdf?at=40,0.5&bandwidth={width},{width}", None),
    ("GET", "/grid?size=30", None),
    ("GET", "/drift", None),
    ("GET", "/mixture?kernels=4&scope=live", None),
    ("POST", "/score", _POINTS),
    ("POST", "/classify", _POINTS),
    ("PUT", "/baseline", None),
]


class Soak:
    def __init__(self, cluster):
        self._cluster, self._rng = cluster, np.random.default_rng(0)
        self._token = secrets.token_hex(32)
        self._secret = cluster.folder / "secret"
        self._secret.write_text(self._token)
        self.nodes = []
        for number in range(NODES):
            self.nodes.append(self._start(number))
        self.rows = self.queries = self.restarts = 0

    def run(self, seconds):
        """Yields each steady node's measures, as an array, before each restart."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            churn_at = time.monotonic() + _CHURN_EVERY_S
            while (now := time.monotonic()) < churn_at:
                for node in self.nodes:
                    self._push(node)
                self._ask(self.nodes[self._rng.integers(NODES)])
                time.sleep(max(0, now + _TURN_S - time.monotonic()))
            yield np.array([self._measure(number) for number in range(STEADY)])
            self._churn()

    def assert_agrees(self):
        for node in self.nodes:
            node.push([1.0, 2.0], "last")
        settled(self.nodes, 2 * NODES, "last", timeout_s=60)

    def _folder(self, number):
        return self._cluster.folder / f"data-{number}"

    def _start(self, number):
        node = self._cluster.start(
            *("--cycle", 0.25, "--data-dir", self._folder(number)),
            *("--cluster-key-file", self._secret, "--api-token-file", self._secret),
            seed=self.nodes[0] if self.nodes else None,
            token=self._token,
        )
        columns = [{"name": "rtt_ms", "scale": "log"}, {"name": "load", "lower": 0, "upper": 1}]
        node.define(columns, window_s=_WINDOW_S)
        return node

    def _push(self, node):
        rows = np.column_stack([self._rng.lognormal(4, 0.5, 200), self._rng.beta(2, 3, 200)])
        body = {"samples": rows.tolist(), "labels": self._rng.choice(["a", "b"], 200).tolist()}
        key = {"Idempotency-Key": uuid.uuid4().hex}
        self.rows += node.request("POST", "/v1/streams/default/samples", body, key).json["accepted"]

    def _ask(self, node):
        method, path, body = _QUERIES[self.queries % len(_QUERIES)]
        node.ok(method, "/v1/streams/default" + path.format(width=self._rng.uniform(0.1, 1)), body)
        assert node.request("GET", "/metrics").status == 200
        self.queries += 1

    def _churn(self):
        number = STEADY + self.restarts % (NODES - STEADY)
        way = ("stop", "kill", "replace")[self.restarts % 3]
        if way == "stop":
            assert self.nodes[number].stop() == 0
        else:
            self.nodes[number].kill()
        if way == "replace":
            shutil.rmtree(self._folder(number))
        self.nodes[number] = self._start(number)
        self.restarts += 1

    def _measure(self, number):
        process = psutil.Process(self.nodes[number].process.pid)
        disk = sum(path.stat().st_size for path in self._folder(number).iterdir())
        return process.memory_info().rss / 1e6, process.num_fds(), disk / 1e6
