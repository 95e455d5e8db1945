"""Real nodes as processes, for tests and benchmarks. Tests get them from the `cluster` fixture."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

CYCLE_S = 0.1
ROUND_S = 20 * CYCLE_S


def wait_for(condition, timeout_s=30.0, every_s=0.05):
    """The first true result of `condition`, which may also fail an assertion to mean "not yet"."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            if result := condition():
                return result
            failure = AssertionError(f"still {result!r} after {timeout_s} s")
        except (AssertionError, ConnectionError) as error:
            failure = error
        if time.monotonic() > deadline:
            raise failure
        time.sleep(every_s)


def dkde(*arguments, env=None, timeout_s=120, **options):
    """Run the command to its end."""
    return subprocess.run(
        [sys.executable, "-m", "dkde_node", *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout_s,
        **options,
    )


def _no_constants(name):
    raise AssertionError(f"{name} is not JSON")


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body, parse_constant=_no_constants)

    @property
    def detail(self):
        assert self.headers["Content-Type"] == "application/problem+json", self.body
        return self.json["detail"]


class Rest:
    """Plain HTTP to one node, independent of the package's own client."""

    def __init__(self, url, token=None, tls=None):
        self.url, self.token, self.tls = url, token, tls

    @property
    def address(self):
        return urlsplit(self.url).netloc

    @property
    def port(self):
        return urlsplit(self.url).port

    def request(self, method, path, body=None, headers=None, **parameters):
        """`body` is bytes, an iterator of bytes, or a dict to send as JSON."""
        sent = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        if isinstance(body, dict):
            body, sent["Content-Type"] = json.dumps(body).encode(), "application/json"
        if parameters:
            path += "?" + urlencode(parameters, doseq=True)
        if self.url.startswith("https"):
            connection = http.client.HTTPSConnection(self.address, timeout=60, context=self.tls)
        else:
            connection = http.client.HTTPConnection(self.address, timeout=60)
        try:
            connection.request(method, path, body, sent | (headers or {}))
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def ok(self, method, path, body=None, **parameters):
        answer = self.request(method, path, body, **parameters)
        assert answer.status == 200, f"{method} {path}: {answer.status} {answer.body[:500]}"
        return answer.json

    def get(self, path, **parameters):
        return self.ok("GET", path, **parameters)

    def query(self, suffix="", stream="default", **parameters):
        return self.get(f"/v1/streams/{stream}{suffix}", **parameters)

    def define(self, columns, stream="default", **fields):
        columns = [{"name": column} if isinstance(column, str) else column for column in columns]
        return self.ok("PUT", f"/v1/streams/{stream}", {"columns": columns, **fields})

    def push(self, samples, stream="default", **fields):
        samples = samples.tolist() if hasattr(samples, "tolist") else samples
        return self.ok("POST", f"/v1/streams/{stream}/samples", {"samples": samples, **fields})

    @property
    def warnings(self):
        return " | ".join(self.get("/v1/node")["warnings"])

    def metric(self, name, **labels):
        """The sum of the samples with these labels, or None if there is none."""
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.request("GET", "/metrics").body.decode())
        values = [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None


class NodeProcess(Rest):
    def __init__(self, command, log_path, env, token, tls):
        super().__init__(None, token, tls)
        self._log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | env)

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_until_listening(self):
        def listening():
            if self.process.poll() is not None:
                raise RuntimeError(f"the node exited with {self.process.returncode}:\n{self.log}")
            return re.search(r"listening on (\S+)", self.log)

        self.url = wait_for(listening, 120, 0.02)[1].replace("0.0.0.0", "127.0.0.1")
        return self

    def stop(self):
        """SIGTERM; returns the exit status."""
        self.process.terminate()
        return self.process.wait(20)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Cluster:
    """Its name is unique, so that a port that another test frees cannot merge two clusters."""

    def __init__(self, folder):
        self.folder = folder
        self.name = uuid.uuid4().hex[:8]
        self._started = []

    @property
    def running(self):
        return [node for node in self._started if node.process.poll() is None]

    def start(self, *options, seed=None, **more):
        """A listening node, on a free port and at a quick pace unless the options say otherwise."""
        return self.launch(*options, seed=seed, **more).wait_until_listening()

    def launch(
        self, *options, seed=None, env=None, token=None, tls=None, python=("-m", "dkde_node")
    ):
        command = [sys.executable, *python, "serve", "--listen", "127.0.0.1:0"]
        command += ["--cluster", self.name, "--cycle", CYCLE_S, *options]
        command += [] if seed is None else ["--seed", seed.address]
        log_path = self.folder / f"node-{len(self._started)}.log"
        self._started.append(NodeProcess(list(map(str, command)), log_path, env or {}, token, tls))
        return self._started[-1]

    def start_many(self, count, *options, **more):
        """The first is the others' seed."""
        first = self.start(*options, **more)
        others = [self.launch(*options, seed=first, **more) for _ in range(count - 1)]
        return [first, *(node.wait_until_listening() for node in others)]

    def close(self):
        for node in self.running:
            node.kill()
        for node in self._started:
            assert "Traceback" not in node.log, node.log

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Witness(Rest):
    """Asks a node, and notes which estimate each answer came from."""

    def __init__(self, node):
        super().__init__(node.url, node.token, node.tls)
        self.estimates = set()

    def request(self, *arguments, **options):
        answer = super().request(*arguments, **options)
        if answer.headers.get_content_type() == "application/json":
            fields = answer.json
            if fields.get("scope") == "cluster":
                self.estimates.add((fields["round"], fields["nodes"], fields["imbalance"]))
        return answer

    def saw_a_disturbance(self, members):
        uneven = any(nodes != members or imbalance > 1e-3 for _, nodes, imbalance in self.estimates)
        return uneven or len(self.estimates) > 1


def in_one_round(check, nodes, members=None, timeout_s=90.0):
    """The result of `check(*nodes)`, which expects each node to answer from one well-mixed round.

    A failure is final, unless a round ended between two answers, or a starved one was published.
    """
    deadline = time.monotonic() + timeout_s
    while True:
        witnesses = [_Witness(node) for node in nodes]
        try:
            return check(*witnesses)
        except AssertionError:
            disturbed = any(one.saw_a_disturbance(members or len(nodes)) for one in witnesses)
            if not disturbed or time.monotonic() > deadline:
                raise
        time.sleep(CYCLE_S)


def mixing_of(nodes):
    return {node.get("/v1/node")["mixing"] for node in nodes}


def settled(nodes, count, stream="default", members=None, timeout_s=40.0):
    """Wait until every node's estimate holds this weight from `members` nodes (default: these)."""

    def agree():
        summaries = [node.query(stream=stream) for node in nodes]
        for summary in summaries:
            assert summary["scope"] == "cluster", summary
            assert summary["nodes"] == (members or len(nodes)), summary
            assert abs(summary["count"] - count) <= 0.002 * count, summary
        return summaries

    return wait_for(agree, timeout_s, 0.1)
