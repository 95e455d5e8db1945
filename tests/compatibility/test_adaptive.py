"""A release that does not know `adaptive` is told `auto`, and takes it from nobody else."""

import numpy as np
import pytest

from dkde_node import Client, Snapshot
from tests.compatibility.comparing import TODAY, output_of
from tests.compatibility.streams import UNHURRIED
from tests.support.nodes import settled, wait_for

pytestmark = [pytest.mark.processes, pytest.mark.tools]


def test_adaptive_outlasts_old_nodes_old_clients_a_restart_and_a_snapshot(cluster, old, tmp_path):
    rows, options = (
        np.random.default_rng(0).normal(size=(3, 200)),
        (*UNHURRIED, "--data-dir", tmp_path / "own"),
    )
    first = cluster.start(*options, env=TODAY)
    released = cluster.start(*UNHURRIED, env=old, seed=first)
    last = cluster.start(*UNHURRIED, env=TODAY, seed=released)
    nodes = [first, released, last]
    first.define(["x"], "fine", bandwidth="adaptive")
    for node, own in zip(nodes, rows, strict=True):
        wait_for(lambda node=node: node.query("", "fine"))
        node.push(own, "fine")
    settled(nodes, rows.size, "fine", timeout_s=120)
    expected = ["adaptive", "auto", "adaptive"]
    wait_for(lambda: [node.query("", "fine")["bandwidth_rule"] for node in nodes] == expected)
    assert first.query("", "fine")["warnings"] == []

    seen = output_of("adaptive_user", old, first.url)
    assert seen == {"rules": ["auto", "auto"], "pdf": pytest.approx([0.4], abs=0.06)}

    assert first.stop() == 0
    with Client(cluster.start(*options, env=TODAY).url) as client:
        stream = client.stream("fine")
        assert client.streams()[0].bandwidth == "adaptive"
        stream.snapshot(scope="local").save(tmp_path / "saved.json")
        pdf = Snapshot.load(tmp_path / "saved.json").pdf([0, 3])
        assert pdf == pytest.approx(stream.pdf([0, 3], scope="local"))
        assert pdf == pytest.approx(stream.mixture(scope="local").pdf([0, 3]))
        assert pdf != pytest.approx(stream.pdf([0, 3], scope="local", bandwidth="auto"))
        unsmoothed = stream.mixture(smooth=False, scope="local")
        assert unsmoothed.covariance.item() == pytest.approx(rows[0].var())
