"""The StatsD timers of a service on one host, and a record of every line that it has sent."""

import socket
from collections.abc import Sequence

import numpy as np

from dkde_node._density.kernels.sets import Floats
from tests.support.nodes import Rest

PACKET_LINES = 20  # about 900 bytes, as a client that buffers sends them
SPREAD = 0.5  # of a latency's logarithm, so p99 is 3.2 times the median


def timer_name(timer: int) -> str:
    return f"service.timer{timer}"


def endpoint_name(endpoint: int) -> str:
    return f"/api/{endpoint}"


class Timers:
    """Series are equally busy. Each has its own median, and each host is up to a fifth slower."""

    def __init__(self, timers: int, endpoints: int, host: int) -> None:
        self._rng = np.random.default_rng([1, host])
        medians_ms = np.geomspace(5, 500, timers * endpoints)
        self._medians_ms = np.random.default_rng(0).permutation(medians_ms)
        self._medians_ms *= self._rng.uniform(1, 1.2)
        self._endpoints = endpoints
        self._sent: list[Floats] = []

    @property
    def lines(self) -> int:
        return sum(map(len, self._sent))

    def record(self) -> Floats:
        """A row for each line, in the order of sending: the timer, endpoint and value."""
        return np.concatenate([np.empty((0, 3)), *self._sent])

    def send(self, lines: int, out: socket.socket, ports: Sequence[int]) -> None:
        text = [
            f"{timer_name(int(timer))}:{ms}|ms|#endpoint:{endpoint_name(int(endpoint))}"
            for timer, endpoint, ms in self._draw(lines).tolist()
        ]
        for start in range(0, lines, PACKET_LINES):
            packet = "\n".join(text[start : start + PACKET_LINES]).encode()
            for port in ports:
                out.sendto(packet, ("127.0.0.1", port))

    def push(self, lines: int, node: Rest) -> None:
        """The same rows by REST, which loses none however fast they come."""
        timers, endpoints, values = self._draw(lines).T
        for timer in np.unique(timers).astype(int).tolist():
            own = timers == timer
            names = list(map(endpoint_name, endpoints[own].astype(int).tolist()))
            node.push(values[own], timer_name(timer), tags={"endpoint": names})

    def _draw(self, lines: int) -> Floats:
        series = self._rng.integers(len(self._medians_ms), size=lines)
        values = (self._medians_ms[series] * self._rng.lognormal(0, SPREAD, lines)).round(3)
        self._sent.append(np.column_stack([*np.divmod(series, self._endpoints), values]))
        return self._sent[-1]
