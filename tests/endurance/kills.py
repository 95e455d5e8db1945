"""`kill -9` one node again and again while writers retry, and count the rows that it holds."""

import http.client
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from tests.support.nodes import wait_for

_WRITERS = 3
_SAMPLES = "/v1/streams/default/samples"


@dataclass
class Tally:
    rows: int = 0
    total: float = 0.0  # of the values, so that a lost batch and a doubled one cannot cancel
    interrupted: int = 0  # batches that needed a retry


class _Ordeal:
    def __init__(self, cluster):
        self._cluster = cluster
        self.done = threading.Event()
        self.start()

    def start(self):
        self.node = self._cluster.start("--data-dir", self._cluster.folder / "data")

    def write(self, tally, rng):
        while not self.done.is_set():
            values = rng.uniform(0, 1000) + rng.normal(size=rng.integers(1, 400))
            key = {"Idempotency-Key": uuid.uuid4().hex}
            tally.interrupted += not self._send(values, key) and wait_for(
                lambda values=values, key=key: self._send(values, key), 120
            )
            tally.rows += len(values)
            tally.total += values.sum()

    def _send(self, values, key):
        try:
            answer = self.node.request("POST", _SAMPLES, {"samples": values.tolist()}, key)
        except (OSError, http.client.HTTPException):
            return False
        if answer.status != 200 or answer.json["accepted"] != len(values):
            raise RuntimeError(answer.body)
        return True


def survive_kills(cluster, kills, random_seed=0):
    """Asserts that each acknowledged row is held exactly once, and returns the writers' tally."""
    rng, ordeal = np.random.default_rng(random_seed), _Ordeal(cluster)
    tallies = [Tally() for _ in range(_WRITERS)]
    with ThreadPoolExecutor(_WRITERS) as pool:
        writers = list(map(pool.submit, [ordeal.write] * _WRITERS, tallies, rng.spawn(_WRITERS)))
        try:
            for _ in range(kills):
                time.sleep(rng.uniform(0.05, 0.4))
                ordeal.node.kill()
                ordeal.start()
        finally:
            ordeal.done.set()
        for writer in writers:
            writer.result()
    sent = Tally(*(sum(getattr(t, name) for t in tallies) for name in vars(Tally())))
    ordeal.node.kill()
    ordeal.start()
    held = ordeal.node.query(scope="local")
    assert held["count"] == sent.rows
    assert abs(held["mean"][0] * held["count"] / sent.total - 1) < 1e-11
    return sent
