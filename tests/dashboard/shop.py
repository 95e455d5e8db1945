"""A shop's latencies on five real nodes: 8 streams of 25 routes, and one host that can go bad."""

import time

import numpy as np

from tests.support.incident import TIMEOUT_MS

SERVICES = ["shop", "search", "payments", "accounts", "stock", "mail", "images", "reviews"]
STREAMS = [f"{service}.latency" for service in SERVICES]
ROUTES = [
    *("/home", "/checkout", "/items", "/cart", "/login", "/query", "/orders", "/prices", "/offers"),
    *("/profile", "/suggest", "/address", "/ratings", "/basket", "/coupons", "/track", "/logout"),
    *("/returns", "/wishlist", "/invoices", "/help", "/settings", "/export", "/health", "/admin"),
]
HOSTS = [f"web-{number}" for number in range(1, 6)]
BAD_HOST, BAD_STREAM, BAD_ROUTE = "web-4", STREAMS[0], "/checkout"

_LOADS = np.array([0.26, 0.14, 0.22, 0.2, 0.18])
_POPULARITY = 1 / np.arange(1, len(ROUTES) + 1) ** 1.2
_PIECE_S = 900


class Shop:
    def __init__(self, cluster, *options, **more):
        self._rng = np.random.default_rng(13)
        self._medians = self._rng.lognormal(np.log(40), 0.6, (len(STREAMS), len(ROUTES)))
        self._medians[0, ROUTES.index(BAD_ROUTE)] = 80
        first = cluster.start("--name", HOSTS[0], *options, **more)
        others = [cluster.start("--name", name, *options, seed=first, **more) for name in HOSTS[1:]]
        self.nodes = [first, *others]
        for node in self.nodes:
            for stream in STREAMS:
                node.define(["ms"], stream, tags=["route"], window_s=300, history_s=86_400)
        self._played_to = time.time()

    def backfill(self, seconds):
        """Healthy rows up to now. The first node brings those that no window holds any more."""
        recent = self._played_to - 300
        for start in np.arange(self._played_to - seconds, recent, _PIECE_S):
            self._send(self.nodes[0], start, min(start + _PIECE_S, recent), 1.0, is_failing=False)
        self._played_to = recent
        self.play(is_failing=False)

    def play(self, is_failing):
        """The rows since the last call."""
        start, self._played_to = self._played_to, time.time()
        for node, host, load in zip(self.nodes, HOSTS, _LOADS, strict=True):
            self._send(node, start, self._played_to, load, is_failing and host == BAD_HOST)

    def _send(self, node, start, end, load, is_failing):
        rng = self._rng
        for at, stream in enumerate(STREAMS):
            rate = 12 if at else 150
            times = rng.uniform(start, end, rng.poisson(rate * load * (end - start)))
            times = times[rng.random(len(times)) < 0.85 + 0.15 * np.sin(times / 500)]
            routes = rng.choice(len(ROUTES), len(times), p=_POPULARITY / _POPULARITY.sum())
            values = rng.lognormal(np.log(self._medians[at, routes]), 0.4)
            if is_failing and stream == BAD_STREAM:
                is_hit = (routes == ROUTES.index(BAD_ROUTE)) & (rng.random(len(times)) < 1 / 12)
                values[is_hit] = TIMEOUT_MS + rng.exponential(15, is_hit.sum())
            if len(times):
                tags = {"route": [ROUTES[route] for route in routes]}
                node.push(values.round(2), stream, tags=tags, times=times.round(2).tolist())
