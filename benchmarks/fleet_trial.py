"""One case of the `fleet` benchmark: real nodes and the agent, fed, scraped and measured."""

import gzip
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import mean
from types import SimpleNamespace

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.ddsketch_agent import FLUSH_S
from benchmarks.ddsketch_collector import Agent, running_agent
from benchmarks.fleet_accuracy import Accuracy, accuracy_of
from benchmarks.measuring import cpu_seconds_of, peak_megabytes_of, seconds
from benchmarks.nodes import CYCLE_S, DEFAULT_PACE, ROUND_CYCLES, local_cluster
from benchmarks.timers import PACKET_LINES, Timers
from tests.monitoring.statsd_port import port_of
from tests.support.nodes import NodeProcess, wait_for

WINDOW_S = 300  # of a stream that StatsD creates
SCRAPE_S = 15

_ROUND_S = CYCLE_S * ROUND_CYCLES
_STATSD = "--statsd", "127.0.0.1:0", "--statsd-tags", "endpoint"
_AS_PROMETHEUS = {
    "Accept": "application/openmetrics-text;version=1.0.0;q=0.5,text/plain;version=0.0.4;q=0.4",
    "Accept-Encoding": "gzip",
}
_LOOKS = 6  # at the nodes' answers, until they hold every row


@dataclass(frozen=True)
class Case:
    timers: int
    endpoints: int
    lines_per_s: int  # to each node
    nodes: int

    def __str__(self) -> str:
        series = self.timers * self.endpoints
        return f"{series:,} series at {self.lines_per_s:,} lines a second on {self.nodes} nodes"


@dataclass(frozen=True)
class Form:
    backlog_s: int  # the rows of this long are pushed at the start, and make one slice
    warm_up_s: int
    span_s: int  # a whole number of scrapes and rounds


@dataclass(frozen=True)
class Cost:
    cpu: float  # in cores
    bytes_per_s: float  # of the bodies that are sent


@dataclass(frozen=True)
class Trial:
    node: Cost  # the mean of the nodes
    agent: Cost
    peak_mb: float  # of the largest node, since its start
    scrape_s: float  # the median, as the scraper sees it
    scrape_cpu_s: float  # of the whole node meanwhile, which other programs hardly change
    gauges: int
    gauges_s: float  # for prometheus-client to write them
    rounds_due: int  # on all nodes together
    rounds_published: int
    accuracy: Accuracy


def run_trial(case: Case, form: Form) -> Trial:
    hosts = [Timers(case.timers, case.endpoints, host) for host in range(case.nodes)]
    with local_cluster() as cluster, running_agent() as agent:
        nodes = cluster.start_many(case.nodes, *DEFAULT_PACE, *_STATSD)
        ports = [
            [wait_for(lambda node=node: "StatsD" in node.log and port_of(node))] for node in nodes
        ]
        if form.backlog_s:
            _fill(case, form.backlog_s, hosts, nodes, ports)
        ports[0].append(agent.port)
        unseen_by_agent = hosts[0].lines
        watchers = [_Watcher(node) for node in nodes]
        with _feeding(case, hosts, ports), _watching(watchers):
            time.sleep(form.warm_up_s)
            node, peer = _costs(watchers, agent, form.span_s)
            scrape_s = np.median([took for one in watchers for took in one.scrapes_s], axis=0)
            rounds = [watcher.rounds(case.nodes, form.span_s) for watcher in watchers]
        accuracy = _settled_accuracy(nodes, hosts)
        wait_for(lambda: agent.collected_rows == hosts[0].lines - unseen_by_agent, 3 * FLUSH_S, 1)
        peak_mb = max(peak_megabytes_of(node.process.pid) for node in nodes)
        gauges = _ready_made(watchers[0].body)
    due, published = np.sum(rounds, axis=0).tolist()
    return Trial(node, peer, peak_mb, *scrape_s, *gauges, due, published, accuracy)


def _fill(
    case: Case,
    backlog_s: int,
    hosts: Sequence[Timers],
    nodes: Sequence[NodeProcess],
    ports: Sequence[list[int]],
) -> None:
    """StatsD comes first, so that it creates the streams."""
    with socket.socket(type=socket.SOCK_DGRAM) as out:
        for host, node, port in zip(hosts, nodes, ports, strict=True):
            host.send(case.lines_per_s, out, port)
            wait_for(lambda node=node: _streams_held(node) == case.timers)
            host.push(case.lines_per_s * backlog_s, node)


def _streams_held(node: NodeProcess) -> int:
    return sum(stream["local_count"] > 0 for stream in node.get("/v1/streams")["streams"])


@contextmanager
def _repeating(jobs: Sequence[tuple[Callable[[], None], float, float]]) -> Iterator[None]:
    """Each job on its own thread, after a delay and then at an interval. A late one catches up."""
    stop = threading.Event()

    def repeat(job: Callable[[], None], delay_s: float, interval_s: float) -> None:
        due = time.monotonic() + delay_s
        while not stop.wait(max(0, due - time.monotonic())):
            job()
            due += interval_s

    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [pool.submit(repeat, *job) for job in jobs]
        try:
            yield
        finally:
            stop.set()
    for job in running:
        job.result()


@contextmanager
def _feeding(case: Case, hosts: Sequence[Timers], ports: Sequence[list[int]]) -> Iterator[None]:
    with socket.socket(type=socket.SOCK_DGRAM) as out:

        def send() -> None:
            for host, own in zip(hosts, ports, strict=True):
                host.send(PACKET_LINES, out, own)

        with _repeating([(send, 0, PACKET_LINES / case.lines_per_s)]):
            yield


class _Watcher:
    """Scrapes a node, and notes each estimate that it publishes."""

    def __init__(self, node: NodeProcess) -> None:
        self.node = node
        self.body = b""  # of the last scrape
        self.forget()

    def forget(self) -> None:
        self.scrapes_s: list[np.ndarray] = []  # the wait, and the node's CPU time
        self._estimates: dict[int, dict] = {}

    def scrape(self) -> None:
        start = self._clocks()
        answer = self.node.request("GET", "/metrics", headers=_AS_PROMETHEUS)
        self.scrapes_s.append(self._clocks() - start)
        assert answer.status == 200, answer.body
        self.body = answer.body

    def _clocks(self) -> np.ndarray:
        return np.array([time.perf_counter(), cpu_seconds_of(self.node.process.pid)])

    def look(self) -> None:
        if estimate := self.node.get("/v1/node")["estimate"]:
            self._estimates[estimate["round"]] = estimate

    def rounds(self, nodes: int, span_s: float) -> tuple[int, int]:
        """How many were due, and how many were published, converged and of every node."""
        seen = dict(self._estimates)
        due = max(max(seen, default=0) - min(seen, default=0) + 1, round(span_s / _ROUND_S))
        return due, sum(one["converged"] and one["nodes"] == nodes for one in seen.values())


def _watching(watchers: Sequence[_Watcher]):
    """Prometheus too spreads its targets over the interval."""
    turn_s = SCRAPE_S / len(watchers)
    scrapes = [(one.scrape, (at + 0.5) * turn_s, SCRAPE_S) for at, one in enumerate(watchers)]
    return _repeating([*scrapes, *((one.look, 0, _ROUND_S / 2) for one in watchers)])


def _costs(watchers: Sequence[_Watcher], agent: Agent, span_s: float) -> tuple[Cost, Cost]:
    nodes = [watcher.node for watcher in watchers]

    def cpu_s() -> np.ndarray:
        ours = mean(cpu_seconds_of(node.process.pid) for node in nodes)
        return np.array([ours, cpu_seconds_of(agent.pid)])

    # The counter of bytes takes a scrape to read, which must lie outside the span of the CPU.
    sent_before = list(map(_bytes_sent, nodes))
    for watcher in watchers:
        watcher.forget()
    cpu_before, flushes_before = cpu_s(), len(agent.bodies)
    time.sleep(span_s)
    our_cpu, agents_cpu = ((cpu_s() - cpu_before) / span_s).tolist()
    flushes = agent.bodies[flushes_before:]
    sent, took_s = (np.array(list(map(_bytes_sent, nodes))) - sent_before).T
    agents_bytes = mean(map(len, flushes)) / FLUSH_S
    return Cost(our_cpu, float(np.mean(sent / took_s))), Cost(agents_cpu, agents_bytes)


def _bytes_sent(node: NodeProcess) -> tuple[float, float]:
    """And when."""
    now, text = time.monotonic(), node.request("GET", "/metrics").body
    return float(text.split(b'\ndkde_gossip_bytes_total{direction="sent"} ')[1].split()[0]), now


def _settled_accuracy(nodes: Sequence[NodeProcess], hosts: Sequence[Timers]) -> Accuracy:
    """The last rows take a round or two to reach every node."""
    records = [host.record() for host in hosts]
    for _ in range(_LOOKS):
        time.sleep(2 * _ROUND_S)
        if not (accuracy := accuracy_of(nodes, records)).lost:
            break
    return accuracy


def _ready_made(body: bytes) -> tuple[int, float]:
    """How many figures a scrape holds, and the time that prometheus-client takes to write them."""
    lines = gzip.decompress(body).decode().splitlines()
    samples = "\n".join(line for line in lines if not line.startswith("#"))
    families = {}
    for family in text_string_to_metric_families(samples):
        if families.setdefault(family.name, family) is not family:
            families[family.name].samples += family.samples
    for family in families.values():
        family.type = "gauge"
    registry = SimpleNamespace(collect=families.values)
    count = sum(len(family.samples) for family in families.values())
    return count, seconds(lambda: generate_latest(registry))
