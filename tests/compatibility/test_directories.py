"""Today's node opens, whole, the data directories that a release wrote."""

import pytest

from tests.compatibility.comparing import losses
from tests.compatibility.streams import STREAMS, UNHURRIED, fill, weight_of
from tests.support.nodes import settled, wait_for
from tests.support.odd_machine import OddMachine

pytestmark = [pytest.mark.processes, pytest.mark.tools]

KEYED = ("POST", "/v1/streams/keyed/samples", {"samples": [1, None, 3]}, {"Idempotency-Key": "k"})


@pytest.fixture(params=["stop", "kill"])
def end(request):
    """After a kill, the last rows are only in the write-ahead log."""
    return lambda node: getattr(node, request.param)()


def snapshot(node, name, scope):
    """With its parts by label, since their order means nothing."""
    saved = node.query("/snapshot", name, scope=scope)
    return saved | {"parts": {part.get("label"): part for part in saved["parts"]}}


def holdings(node):
    """Every kernel and field of the node's own data and of its baselines."""
    held = {}
    for listed in node.get("/v1/streams")["streams"]:
        name = listed["name"]
        held[name] = {"listed": listed | {"count": None, "classes": None}}
        if listed["local_count"]:
            held[name]["local"] = snapshot(node, name, "local")
        if listed["has_baseline"]:
            held[name]["baseline"] = snapshot(node, name, "baseline")
    return held


def test_rows_definitions_baselines_keys_identity_and_peers_stay(cluster, old, end, tmp_path):
    peer = cluster.start(*UNHURRIED, env=old)
    node = cluster.start(*UNHURRIED, "--data-dir", tmp_path, seed=peer, env=old)
    fill(node)
    node.define(["x"], "empty", window_s=60)
    node.push([1], "deleted")
    node.ok("DELETE", "/v1/streams/deleted")
    peer.push([[9, 9]], "undefined")
    receipt = node.request(*KEYED).json
    for name in STREAMS:
        settled([node, peer], weight_of(name) + (name == "undefined"), name, timeout_s=120)
        node.ok("PUT", f"/v1/streams/{name}/baseline")
    node.push([7, 8], "windowed")
    wait_for(lambda: node.request("GET", "/v1/streams/deleted").status == 404, 120)
    identity, before = node.get("/v1/node")["id"], holdings(node)
    assert before.keys() == {*STREAMS, "empty", "keyed"}
    assert (
        before["windowed"]["local"]["count"] == before["windowed"]["listed"]["local_count"] == 402
    )

    for _ in ("the start that migrates", "the next start"):
        end(node)
        node = cluster.start(*UNHURRIED, "--data-dir", tmp_path)
        assert node.request(*KEYED).json == receipt
        after = holdings(node)
        assert after.keys() == before.keys()
        assert losses(before, after, varying={"age_s", "warnings"}, rel=1e-12) == []
        assert node.get("/v1/node")["id"] == identity
        assert "lost" not in node.warnings
        # It has no seed and a new port, so only its stored peers can bring the two together.
        wait_for(lambda node=node: node.address in str(peer.get("/v1/peers")))
    assert node.push([5], "keyed")["durable"]
    settled([node, peer], 3, "keyed", timeout_s=120)


def test_a_load_replaces_the_releases_load_and_leaves_pushed_rows(cluster, old, end, tmp_path):
    options = "--data-dir", tmp_path / "data", "--load", tmp_path / "rows.csv"
    (tmp_path / "rows.csv").write_text("x\n1\n2\n3\n")
    node = cluster.start(*options, env=old)
    node.push([100])
    end(node)
    (tmp_path / "rows.csv").write_text("x\n10\n20\n")
    summary = cluster.start(*options).query(scope="local")
    assert (summary["count"], summary["min"], summary["max"]) == (3, [10], [100])


def test_each_slice_of_a_window_keeps_its_age(cluster, old, tmp_path):
    """The machine's clock is set forward between starts, as if the node had been down."""
    machine, options = OddMachine(tmp_path), ("--data-dir", tmp_path / "data")

    def start(version, offset_s):
        machine.set(clock_offset_s=offset_s)
        env = machine.options["env"] | version
        return cluster.start(*options, python=machine.options["python"], env=env)

    for value, offset_s in ((1, -3000), (2, -1000)):
        node = start(old, offset_s)
        node.define(["x"], window_s=3600)
        node.push([value])
        assert node.stop() == 0
    node = start({}, 0)
    assert node.query(scope="local")["count"] == 2
    assert node.stop() == 0
    summary = start({}, 1500).query(scope="local")
    assert (summary["count"], summary["min"]) == (1, [2])
