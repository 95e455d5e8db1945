import numpy as np
import pytest

from dkde_node import Snapshot
from tests.support.mixed_table import NAMES, weather
from tests.support.nodes import settled

pytestmark = pytest.mark.processes


def cells(rows):
    return np.where(np.isnan(rows), None, rows).tolist()


def test_margins_and_gaps_pass_through_peers_the_disk_a_baseline_and_a_snapshot(cluster, tmp_path):
    rng = np.random.default_rng(0)
    rows = weather(rng, 6000)
    rows[:, 2:][rng.random((6000, 6)) < 0.2] = np.nan
    first = cluster.start("--data-dir", tmp_path / "data")
    nodes = [first, cluster.start(seed=first)]
    for node, own in zip(nodes, np.split(rows, 2), strict=True):
        node.define(NAMES, missing="keep")
        receipt = node.push([*cells(own), [None] * 8])
        assert (receipt["accepted"], receipt["reasons"]) == (3000, {"missing": 1})
    settled(nodes, 6000)
    first.ok("PUT", "/v1/streams/default/baseline")
    (tmp_path / "saved.json").write_bytes(first.request("GET", "/v1/streams/default/snapshot").body)
    first.kill()
    first = cluster.start("--data-dir", tmp_path / "data", seed=nodes[1])

    def dry_share(own):
        return pytest.approx([np.sum(own[:, 2] == 0) / np.sum(own[:, 2] >= 0)], abs=1e-3)

    for scope, own in (("baseline", rows), ("local", rows[:3000])):
        assert first.query("/cdf", column="rain", at=0, scope=scope)["cdf"] == dry_share(own)
    assert [*Snapshot.load(tmp_path / "saved.json").cdf([0], column="rain")] == dry_share(rows)
    median = first.metric("dkde_quantile", column="load", quantile="0.5", scope="local")
    assert median == pytest.approx(np.nanmedian(rows[:3000, 7]), rel=0.005)


def test_a_floor_holds_back_the_few_rows_that_have_gaps(lone_node):
    lone_node.define(["a", "b"], "floored", missing="keep", min_kernel_weight=10)
    rows = np.random.default_rng(1).normal(size=(200, 2))
    lone_node.push([*rows.tolist(), [1000, None]], "floored")
    assert lone_node.query("/quantiles", "floored", column="a", q=1)["values"][0] < 10
    lone_node.push([[1000 + n, None] for n in range(30)], "floored")
    assert lone_node.query("", "floored")["column_counts"] == [231, 200]
