"""Twelve nodes and four gateways under ingest, queries and churn. None that stays up may grow."""

import secrets
import shutil
import time
import uuid

import numpy as np
import psutil

from tests.support.nodes import settled, wait_for

NODES, STEADY = 12, 8  # the others are stopped, killed or replaced in turn
GATEWAYS, STEADY_GATEWAYS = 4, 2  # the others are stopped or killed
# With the growth allowed.
MEASURES = {"memory, MB": 0.05, "sockets": 0.25, "open files": 0.25, "disk, MB": 0.1}

_CHURN_EVERY_S = 15
_TURN_S = 0.5
_WINDOW_S = 60
_CALL_EVERY_S = 10
_ROUTES = [f"/r{number}" for number in range(10)]
_POINTS = {"points": [[40.0, 0.5], [900.0, 0.1]]}
_GATEWAY_QUERIES = [
    ("GET", "default", None),
    ("GET", "default/quantiles?column=rtt_ms", None),
    ("GET", "default/pdf?at=40,0.5&bandwidth={width},{width}", None),
    ("POST", "default/score", _POINTS),
    ("GET", "calls/quantiles", None),
]
_QUERIES = [
    *_GATEWAY_QUERIES,
    ("GET", "default/grid?size=30", None),
    ("GET", "default/drift", None),
    ("GET", "default/mixture?kernels=4&scope=live", None),
    ("POST", "default/classify", _POINTS),
    ("PUT", "default/baseline", None),
    ("GET", "calls/quantiles?by=route&last=3600&step=60", None),
    ("GET", "calls/cdf?at=50&where.version=v2&last={seconds}", None),
    ("GET", "calls/odd-nodes?last={seconds}", None),
]


class Soak:
    """`default` has a window, `calls` tags and a history, and `ledger` forgets no row."""

    def __init__(self, cluster, history_s):
        self._cluster, self._rng = cluster, np.random.default_rng(0)
        self._history_s, self._token = history_s, secrets.token_hex(32)
        self._secret = cluster.folder / "secret"
        self._secret.write_text(self._token)
        self.members = []  # the nodes, and then the gateways
        for number in range(NODES + GATEWAYS):
            self.members.append(self._start(number))
        self.rows = self.ledger_rows = self.queries = self.restarts = 0

    def run(self, seconds):
        """Yields each steady member's measures, as an array, before each restart."""
        end = time.monotonic() + seconds
        steady = [*range(STEADY), *range(NODES, NODES + STEADY_GATEWAYS)]
        while time.monotonic() < end:
            churn_at = time.monotonic() + _CHURN_EVERY_S
            while (now := time.monotonic()) < churn_at:
                for number in range(len(self.members)):
                    self._feed(number)
                self._ask(self._rng.integers(len(self.members)))
                time.sleep(max(0, now + _TURN_S - time.monotonic()))
            for member in self.members[:STEADY] + self.members[NODES:]:
                self.ledger_rows += self._push(member, "ledger", samples=[1.0])
            yield np.array([self._measure(number) for number in steady])
            self._churn()

    def assert_agrees(self):
        nodes = self.members[:NODES]
        for node in nodes:
            node.push([1.0, 2.0], "last")
        for gateway in self.members[NODES:]:
            gateway.ok("POST", "/v1/sync")
        settled(nodes, 2 * NODES, "last", timeout_s=60)

        def hold_the_ledger():
            counts = [round(node.query(stream="ledger")["count"]) for node in nodes]
            assert counts == [self.ledger_rows] * NODES, (counts, self.ledger_rows)
            return True

        wait_for(hold_the_ledger, 60, 1)

    def _folder(self, number):
        return self._cluster.folder / f"data-{number}"

    def _start(self, number):
        hubs = self.members[:STEADY] if number >= NODES else self.members[:1]
        member = self._cluster.start(
            *("--cycle", 0.25, "--data-dir", self._folder(number), "--name", f"m{number}"),
            *("--cluster-key-file", self._secret, "--api-token-file", self._secret),
            *(("--sync-interval", _CALL_EVERY_S) if number >= NODES else ()),
            seed=hubs[number % len(hubs)] if hubs else None,
            token=self._token,
        )
        columns = [{"name": "rtt_ms", "scale": "log"}, {"name": "load", "lower": 0, "upper": 1}]
        member.define(columns, window_s=_WINDOW_S)
        terms = {"window_s": _WINDOW_S, "history_s": self._history_s}
        member.define(["ms"], "calls", tags=["route", "version"], **terms)
        member.define(["x"], "ledger", history_s=86_400)
        return member

    def _feed(self, number):
        member, rng = self.members[number], self._rng
        rows = np.column_stack([rng.lognormal(4, 0.5, 200), rng.beta(2, 3, 200)])
        labels = rng.choice(["a", "b"], 200).tolist()
        self.rows += self._push(member, "default", samples=rows.tolist(), labels=labels)
        tags = {"route": rng.choice(_ROUTES, 100).tolist(), "version": f"v{number % 2 + 1}"}
        self.rows += self._push(member, "calls", samples=rows[:100, 0].tolist(), tags=tags)

    def _push(self, member, stream, **body):
        key = {"Idempotency-Key": uuid.uuid4().hex}
        return member.request("POST", f"/v1/streams/{stream}/samples", body, key).json["accepted"]

    def _ask(self, number):
        member, queries = self.members[number], _QUERIES if number < NODES else _GATEWAY_QUERIES
        method, path, body = queries[self.queries % len(queries)]
        path = path.format(width=self._rng.uniform(0.1, 1), seconds=self._rng.integers(30, 600))
        answer = member.request(method, f"/v1/streams/{path}", body)
        # One that has just started may have no rows for it yet.
        is_new = time.time() < psutil.Process(member.process.pid).create_time() + 30
        assert answer.status == 200 or (answer.status == 409 and is_new), answer.body
        assert member.request("GET", "/metrics").status == 200
        self.queries += 1

    def _churn(self):
        unsteady = [*range(STEADY, NODES), *range(NODES + STEADY_GATEWAYS, NODES + GATEWAYS)]
        turn, place = divmod(self.restarts, len(unsteady))
        number = unsteady[place]
        ways = ("stop", "kill", "replace") if number < NODES else ("stop", "kill")
        way = ways[(turn + place) % len(ways)]
        if way == "stop":
            assert self.members[number].stop() == 0
        else:
            self.members[number].kill()
        if way == "replace":
            shutil.rmtree(self._folder(number))
        self.members[number] = self._start(number)
        self.restarts += 1

    def _measure(self, number):
        process = psutil.Process(self.members[number].process.pid)
        disk = sum(path.stat().st_size for path in self._folder(number).iterdir())
        sockets = len(process.net_connections("all"))
        return process.memory_info().rss / 1e6, sockets, process.num_fds(), disk / 1e6
