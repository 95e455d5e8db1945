import resource
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dkde_node import _limits as limits
from dkde_node._daemon.storage import database
from dkde_node._daemon.storage.store import Store
from dkde_node._daemon.storage.witness import Witness
from dkde_node._errors import StorageError
from dkde_node._holdings.defining import stream_for
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.acknowledgement import Acknowledgement
from dkde_node._model.batch import Batch
from dkde_node._model.offered import Offered
from tests.support.nodes import dkde, wait_for

pytestmark = pytest.mark.processes

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "storage-v1"


@pytest.fixture
def stored(tmp_path):
    """A copy of the directory that release 0.1 wrote."""
    return Path(shutil.copytree(VERSION_1, tmp_path / "data"))


def opened(folder):
    return closing(Store(folder, Sizing(256, "balanced")))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def complaint_on_opening(folder):
    before = contents(folder)
    with pytest.raises(StorageError) as refusal:
        opened(folder)
    assert contents(folder) == before
    return str(refusal.value)


@pytest.mark.slow
def test_a_killed_node_comes_back_with_all_that_it_acknowledged(cluster, tmp_path):
    node = cluster.start("--data-dir", tmp_path / "new" / "data")
    node.define([{"name": "ms", "scale": "log"}, "load"], window_s=3600, bandwidth="scott")
    rows = np.random.default_rng(0).lognormal(size=(3000, 2))
    assert node.push(rows, labels=["a", "b", "c"] * 1000)["durable"]
    node.ok("PUT", "/v1/streams/default/baseline")
    node.push([1], "deleted")
    node.ok("DELETE", "/v1/streams/deleted")
    keyed = ("POST", "/v1/streams/default/samples", {"samples": [[1, 2]]}, {"Idempotency-Key": "k"})
    receipt = node.request(*keyed).json

    def state(node):
        baseline = node.query("/mixture", scope="baseline") | {"age_s": None}
        return node.get("/v1/node")["id"], node.query("/mixture", scope="local"), baseline

    before = state(node)
    node.kill()
    node = cluster.start("--data-dir", tmp_path / "new" / "data")
    assert node.request(*keyed).json == receipt
    assert state(node) == before
    assert node.request("GET", "/v1/streams/deleted").status == 404


def test_a_window_runs_on_while_the_node_is_down(cluster, tmp_path):
    node = cluster.start("--data-dir", tmp_path)
    node.define(["x"], window_s=1.5)
    node.push([1])
    pushed_at = time.monotonic()
    assert node.stop() == 0
    wait_for(lambda: time.monotonic() > pushed_at + 1.5)
    assert cluster.start("--data-dir", tmp_path).query(scope="local")["count"] == 0


def test_a_load_replaces_the_last_load_and_leaves_pushed_rows(cluster, tmp_path):
    options = ("--data-dir", tmp_path / "data", "--load", tmp_path / "rows.csv")
    (tmp_path / "rows.csv").write_text("x\n1\n2\n3\n")
    node = cluster.start(*options)
    node.push([100])
    node.stop()
    before = contents(tmp_path / "data")
    (tmp_path / "rows.csv").write_text("y\n10\n20\n")
    refused = dkde("serve", "--listen", "127.0.0.1:0", *options)
    assert (refused.returncode, "has the columns ['x']" in refused.stderr) == (1, True)
    assert contents(tmp_path / "data") == before
    (tmp_path / "rows.csv").write_text("X\n10\n20\nNA\n")
    node = cluster.start(*options)
    summary = node.query(scope="local")
    assert (summary["count"], summary["min"], summary["max"]) == (3, [10], [100])
    assert "rejected 1 missing" in node.log


def test_a_second_node_on_the_directory_is_refused(cluster, tmp_path):
    first = cluster.start("--data-dir", tmp_path)
    second = dkde("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path)
    assert (second.returncode, "another node is using it" in second.stderr) == (1, True)
    assert first.push([1])["durable"]


def test_a_write_that_the_disk_refuses_is_not_acknowledged_and_not_counted(cluster, tmp_path):
    node = cluster.start("--data-dir", tmp_path)
    node.push([1, 2, 3])
    size = (tmp_path / "dkde.sqlite3-wal").stat().st_size
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    keyed = ("POST", "/v1/streams/default/samples", {"samples": [4]}, {"Idempotency-Key": "k"})
    refused = node.request(*keyed)
    assert (refused.status, "space" in refused.detail) == (507, True)
    assert node.query(scope="local")["count"] == 3
    assert "cannot be written" in node.warnings

    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert node.request(*keyed).json["accepted"] == 1
    assert node.warnings == ""
    node.kill()
    assert cluster.start("--data-dir", tmp_path).query(scope="local")["count"] == 4


def test_a_full_disk_is_named(tmp_path):
    with opened(tmp_path) as store:
        store.save(empty := store.begin("default"), {})
        store._database.connection.execute("PRAGMA max_page_count = 1")  # SQLite's way to run out
        receipts = {bytes([n] * 16): Acknowledgement(1, {}) for n in range(250)}
        with pytest.raises(StorageError, match="the disk is full"):
            store.save(empty, receipts)
    with opened(tmp_path) as store:
        assert store.stored.acknowledged == {}


def test_a_commit_writes_only_the_series_that_changed(tmp_path):
    sizing = Sizing(256, "balanced")

    def with_rows(contents, values, labels):
        holdings, around = contents.holdings, Surroundings(0, sizing, 5)
        stream = stream_for(holdings, "s", Offered(1), around)
        batch = Batch(np.array(values, dtype=float)[:, None], labels, None)
        stream = ingest(stream, Offered(1), [batch], holdings, around).stream
        return replace(contents, holdings=holdings.with_stream(stream))

    with opened(tmp_path) as store:
        store.save(with_rows(store.begin("default"), range(50), list(map(str, range(50)))), {})
        before = store._database.connection.total_changes
        store.save(with_rows(store.stored, [-1, -2], ["7", "new"]), {})
        assert store._database.connection.total_changes - before == 4  # with the node and stream
    with opened(tmp_path) as store:
        series = store.stored.holdings.streams["s"].summaries
    expected = {str(n): [n] for n in range(50)} | {"7": [7, -1], "new": [-2]}
    assert {label: s.kernels.means[:, 0].tolist() for label, s in series.items()} == expected


def test_only_the_latest_idempotency_keys_are_kept(tmp_path):
    keys = [n.to_bytes(16) for n in range(limits.MAX_IDEMPOTENCY_KEYS + 5)]
    with opened(tmp_path) as store:
        store.save(store.begin("default"), dict.fromkeys(keys, Acknowledgement(1, {})))
    with opened(tmp_path) as store:
        assert list(store.stored.acknowledged) == keys[5:]


@pytest.mark.parametrize("step", range(4))
def test_a_crash_at_any_step_of_a_migration_leaves_a_whole_database(stored, step, monkeypatch):
    def sync(path, calls=iter(range(step, -9, -1))):  # noqa: B008
        if next(calls) == 0:
            raise KeyboardInterrupt

    with opened(stored) as store:
        before = store.stored
        monkeypatch.setattr(database, "sync", sync)
        with pytest.raises(KeyboardInterrupt):
            store.save(store.begin("default"), {})
    with opened(stored) as store:
        after = store.stored
        store.begin("default")
        assert store.loss is None
    assert (after.identity.id, after.acknowledged) == (before.identity.id, before.acknowledged)
    assert Witness.of(after).counts == Witness.of(before).counts != {}


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"no database at all" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + bytes(8192) + data[12288:],
        lambda data: data.replace(np.float64(12.5).tobytes(), np.float64(13.5).tobytes()),
    ],
    ids=["overwritten", "cut short", "pages zeroed", "one value changed"],
)
def test_a_damaged_file_is_named_and_left_alone(stored, damage):
    (stored / "dkde.sqlite3").write_bytes(damage((stored / "dkde.sqlite3").read_bytes()))
    assert "is damaged" in complaint_on_opening(stored)


@pytest.mark.parametrize(
    ("change", "cause"),
    [("user_version = 3", "upgrade dkde-node"), ("application_id = 7", "another program's")],
)
def test_a_newer_or_foreign_file_is_named_and_left_alone(stored, change, cause):
    with closing(sqlite3.connect(stored / "dkde.sqlite3")) as file:
        file.execute(f"PRAGMA {change}")
    assert cause in complaint_on_opening(stored)


@pytest.mark.parametrize("migrated", [False, True])
def test_a_directory_of_version_1_opens_whole(cluster, stored, migrated):
    with opened(stored) as store:
        assert list(store.stored.peers.values()) == ["127.0.0.1:9"]
    for _ in range(migrated):
        cluster.start("--data-dir", stored).kill()
    node = cluster.start("--data-dir", stored)
    assert node.get("/v1/node")["id"] == "0123456789abcdef"
    summary = node.query(scope="local")
    assert summary["definition"] == {
        "columns": [{"name": "ms", "scale": "log"}, {"name": "load", "lower": 0, "upper": 100}],
        "bandwidth": "scott",
    }
    assert (summary["count"], summary["class_counts"]) == (7, {"get": 3, "put": 2})
    assert (summary["min"], summary["max"]) == ([1, 10], [1000, 50])
    assert node.query(scope="baseline")["count"] == 5
    assert node.query("/quantiles", "loaded", scope="local", q=0.5)["values"] == [12.5]
    keyed = ("POST", "/v1/streams/default/samples", {"samples": []}, {"Idempotency-Key": "first"})
    assert node.request(*keyed).json["accepted"] == 3
