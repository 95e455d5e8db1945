"""Feed a fleet of real nodes its calls, and follow what the first of them learns."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from dkde_node._client.client import Client
from dkde_node._demo import fleet
from dkde_node._errors import DkdeError, NoDataError, UnreachableError

STREAM = "http.latency"
PAST_S = 30 * 60

_BAD_FOR_S = 4 * 60  # at least, when the play begins
_TICK_S = 0.5
_PATIENCE_CYCLES = 1_000


class Incident:
    def __init__(self, clients: Mapping[str, Client], cycle_s: float) -> None:
        self._streams = {host: client.stream(STREAM) for host, client in clients.items()}
        self._witness = next(iter(self._streams.values()))
        self._patience_s = _PATIENCE_CYCLES * max(cycle_s, 0.25)
        self._rng = np.random.default_rng(0)
        self._fed_until = time.time() - PAST_S
        self._backfilled = 0
        self.deployed_at = (time.time() - _BAD_FOR_S) // 60 * 60
        self.bad_version_rows = 0  # that the bad host's node has acknowledged

    @property
    def hosts(self) -> int:
        """That are still up."""
        return len(self._streams)

    def backfill(self) -> int:
        """The number of calls."""
        for stream in self._streams.values():
            stream.define("ms", tags=["route", "version"], window_s=300, history_s=86_400)
        self._backfilled = self._feed()
        return self._backfilled

    def play_until_noticed(self) -> None:
        def is_noticed() -> bool:
            named = [node.name for node in self._witness.odd_nodes().odd_nodes]
            known = self._witness.summary(last=2 * PAST_S).count
            return fleet.BAD_HOST in named and known >= self._backfilled

        self._play_until(is_noticed, f"no node named {fleet.BAD_HOST}")

    def play_without_bad_host(self) -> None:
        """Until a round has done without it."""
        del self._streams[fleet.BAD_HOST]

        def is_missed() -> bool:
            summary = self._witness.summary()
            return summary.converged and summary.nodes == self.hosts

        self._play_until(is_missed, "the other nodes finished no round")

    def surviving_rows(self) -> float:
        """Of the bad version."""
        return self._witness.summary(where={"version": fleet.BAD_VERSION}, last=PAST_S).count

    def play_on(self) -> None:
        """Until no node is left. The user may stop some, to see what happens."""
        while self._streams:
            time.sleep(_TICK_S)
            self._feed(forgiving=True)

    def _play_until(self, is_over: Callable[[], bool], failure: str) -> None:
        deadline = time.monotonic() + self._patience_s
        while time.monotonic() < deadline:
            time.sleep(_TICK_S)
            self._feed()
            with suppress(NoDataError):
                if is_over():
                    return
        raise DkdeError(f"{failure} in time; the machine may be too busy, so try a longer --cycle")

    def _feed(self, *, forgiving: bool = False) -> int:
        now, accepted = max(time.time(), self._fed_until), 0
        start, self._fed_until = max(self._fed_until, now - PAST_S), now
        for host, stream in list(self._streams.items()):
            calls = fleet.calls_of(host, start, now, self.deployed_at, self._rng)
            tags = {"route": calls.routes, "version": calls.versions}
            try:
                accepted += stream.push(calls.ms, tags=tags, times=calls.times).accepted
            except UnreachableError:
                if not forgiving:
                    raise
                del self._streams[host]
            self.bad_version_rows += int(np.count_nonzero(calls.versions == fleet.BAD_VERSION))
        return accepted
