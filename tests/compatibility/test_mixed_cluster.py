"""Nodes of a release and of today make one cluster, as they must during an upgrade."""

import http.client
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.compatibility.comparing import TODAY, losses
from tests.compatibility.streams import STREAMS, UNHURRIED, fill, weight_of
from tests.support.nodes import dkde, in_one_round, mixing_of, settled, wait_for
from tests.support.pooled import kl_from_pooled
from tests.support.ports import free_port

pytestmark = [pytest.mark.processes, pytest.mark.tools]

SIGNS_OF_TROUBLE = (
    "turned away",
    "protocol version",
    "conflicting",
    "cluster key",
    "different pace",
)


def assert_no_quarrel(*nodes):
    for node in nodes:
        assert not [sign for sign in SIGNS_OF_TROUBLE if sign in node.log], node.log


def first_mean(mixture):
    """Of the first column's kernels. Merging them does not move it."""
    return np.average(np.array(mixture["means"])[:, 0], weights=mixture["weights"])


def assert_each_serves(nodes, rows, widths):
    def check(node):
        assert kl_from_pooled(node, rows, widths) < 1e-3

    settled(nodes, len(rows), timeout_s=120)
    for node in nodes:
        in_one_round(check, [node], members=len(nodes))


@pytest.mark.parametrize("given_to", ["the release", "today"])
def test_definitions_labels_and_rows_pass_under_a_key(cluster, old, tmp_path, given_to):
    (tmp_path / "key").write_text(dkde("keygen", env=old).stdout)
    options = *UNHURRIED, "--cluster-key-file", tmp_path / "key"
    source, receiver = (TODAY, old) if given_to == "today" else (old, TODAY)
    first = cluster.start(*options, env=source)
    second = cluster.start(*options, env=receiver, seed=first)
    fill(first)

    def check(node):
        for name, (definition, _) in STREAMS.items():
            own, heard = first.query("", name, scope="local"), node.query("", name)
            assert losses(definition or {}, heard["definition"]) == []
            assert heard["class_counts"] == pytest.approx(own["class_counts"], rel=0.002)
            expected = first_mean(first.query("/mixture", name, scope="local"))
            assert first_mean(node.query("/mixture", name)) == pytest.approx(expected, abs=0.001)

    for name in STREAMS:
        settled([first, second], weight_of(name), name, timeout_s=120)
    in_one_round(check, [second], members=2)
    assert second.push([[-1, 0.5, 0]], "kinds")["reasons"] == {"out_of_bounds": 1}
    assert first.stop() == 0
    wait_for(lambda: second.get("/v1/peers")["peers"] == [])
    assert_no_quarrel(first, second)


class Writer:
    """Pushes to one address without a pause, and repeats each batch until it is acknowledged."""

    def __init__(self, node, centre):
        self.node, self.centre, self.batches, self.retried = node, centre, [], 0

    def run(self, done):
        rng = np.random.default_rng(self.centre)
        while not done.wait(0.02):
            values = rng.normal(self.centre, 1, rng.integers(1, 40))
            batch = {"samples": values.tolist()}, {"Idempotency-Key": uuid.uuid4().hex}
            if not self.send(*batch):
                self.retried += 1
                wait_for(lambda batch=batch: self.send(*batch), 120)
            self.batches.append(batch)

    def send(self, body, key):
        try:
            answer = self.node.request("POST", "/v1/streams/default/samples", body, key)
        except (OSError, http.client.HTTPException):
            return False
        if answer.status not in (200, 429, 503):
            raise RuntimeError(answer.body)
        return answer.status == 200

    @property
    def rows(self):
        return np.concatenate([body["samples"] for body, _ in self.batches])


def test_a_rolling_upgrade_under_load_counts_every_acknowledged_row_once(cluster, old, tmp_path):
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(3)]

    def launch(place, version):
        options = "--listen", addresses[place], "--data-dir", tmp_path / str(place)
        options += ("--mixing", "gather") if version is TODAY else ()
        return cluster.launch(*options, "--seed", addresses[0], env=version)

    def every_node_has_caught_up():
        """Its estimate holds what was acknowledged before, and no more than has been sent."""
        least = sum(len(writer.rows) for writer in writers)

        def caught_up():
            summaries = [node.query() for node in nodes]
            most = sum(len(writer.rows) + 40 for writer in writers)
            return all(s["nodes"] == 3 and least <= s["count"] <= most for s in summaries)

        wait_for(caught_up, 90, 0.1)
        assert_no_quarrel(*nodes)

    nodes = [node.wait_until_listening() for node in [launch(place, old) for place in range(3)]]
    writers, done = [Writer(node, 3 * at) for at, node in enumerate(nodes)], threading.Event()
    with ThreadPoolExecutor(len(writers)) as pool:
        running = [pool.submit(writer.run, done) for writer in writers]
        try:
            wait_for(lambda: all(writer.batches for writer in writers))
            for place, end in enumerate(("stop", "kill", "stop")):
                every_node_has_caught_up()
                wait_for(lambda done=nodes[:place]: mixing_of(done) <= {"gossip"})
                getattr(nodes[place], end)()
                nodes[place] = launch(place, TODAY).wait_until_listening()
            wait_for(lambda: mixing_of(nodes) == {"gather"})
            every_node_has_caught_up()
        finally:
            done.set()
        for writing in running:
            writing.result()

    for node, writer in zip(nodes, writers, strict=True):
        assert writer.retried
        assert writer.send(*writer.batches[0])  # its key was stored by the release
        held = node.query(scope="local")
        assert held["count"] == len(writer.rows)
        assert held["mean"] == pytest.approx([writer.rows.mean()], abs=1e-9)
    pooled = np.concatenate([writer.rows for writer in writers])
    assert_each_serves(nodes, pooled, 0.3)


def test_both_versions_serve_the_density_of_the_pooled_rows(cluster, old):
    seed = cluster.start("--cycle", 0.25, env=old)
    nodes = [
        seed,
        *(cluster.launch("--cycle", 0.25, seed=seed, env=v) for v in (TODAY, old, TODAY)),
    ]
    parts = [np.random.default_rng(at).normal(3 * at, 1, (500 * at + 50, 2)) for at in range(4)]
    for node, rows in zip(nodes, parts, strict=True):
        node.wait_until_listening().push(rows)
    pooled = np.concatenate(parts)
    assert_each_serves(nodes, pooled, [0.7, 0.7])
    assert_no_quarrel(*nodes)
