"""A write that no format could carry is refused, and none stops those that follow."""

import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import msgpack
import pytest

from dkde_node import Column, InputError
from tests.support.nodes import dkde, settled, wait_for

pytestmark = pytest.mark.processes

SAMPLES = "/v1/streams/default/samples"
CSV = {"Content-Type": "text/csv"}
LONG = "n" * 201


@pytest.mark.parametrize(
    "fields",
    [{"name": LONG}, {"name": ""}, {"name": "\ud800"}, {"name": "a", "scale": "ln"},
     {"name": "a", "period": 0}, {"name": "a", "lower": 1e101}, {"name": "a", "upper": "5"}],
    ids=lambda fields: ascii(fields)[:40],
)  # fmt: skip
def test_a_column_that_no_peer_could_read_cannot_be_made(fields):
    with pytest.raises(InputError):
        Column(**fields)


def test_a_header_past_the_limit_is_refused_by_every_route(node, tmp_path):
    for body, kind in ((f"{LONG}\n1\n", "text/csv"), (f'{{"{LONG}":1}}', "application/x-ndjson")):
        refused = node.request("POST", SAMPLES, body.encode(), {"Content-Type": kind})
        assert (refused.status, "200 characters" in refused.detail) == (422, True)
    assert node.request("GET", "/v1/streams/default").status == 404

    (tmp_path / "rows.csv").write_text(f"{LONG}\n1\n")
    started = dkde(
        "serve", "--listen", "127.0.0.1:0", "--load", tmp_path / "rows.csv", timeout_s=60
    )
    assert (started.returncode, "200 characters" in started.stderr) == (1, True)


def test_a_directory_that_holds_such_a_header_opens_whole_and_gossips(cluster, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "storage-v1", tmp_path / "data")
    with closing(sqlite3.connect(tmp_path / "data" / "dkde.sqlite3")) as database, database:
        for table in ("streams", "baselines"):
            where = "WHERE name = 'default'"
            (sealed,) = database.execute(f"SELECT record FROM {table} {where}").fetchone()
            record = msgpack.unpackb(sealed[4:])
            record["definition"]["columns"][1]["name"] = LONG
            packed = msgpack.packb(record)
            sealed = zlib.crc32(packed).to_bytes(4, "little") + packed
            database.execute(f"UPDATE {table} SET record = ? {where}", (sealed,))

    node = cluster.start("--data-dir", tmp_path / "data")
    (summary,) = settled([cluster.start(seed=node)], 7, members=2)
    assert summary["max"] == [1000, 50]
    assert summary["columns"][1]["name"] in node.log
    assert node.query(scope="baseline")["count"] == 5


def test_a_label_that_is_no_unicode_is_refused_and_later_writes_go_on(cluster, tmp_path):
    node = cluster.start("--data-dir", tmp_path)
    utf7 = {"Content-Type": "text/csv; charset=utf-7"}
    assert node.request("POST", SAMPLES, b"x,kind\n1,+2AA-\n", utf7, label="kind").status == 422
    assert node.push([1], "next")["accepted"] == 1


def test_a_bug_in_a_commit_or_in_the_background_is_seen_and_stops_nothing(cluster, tmp_path):
    fuse = tmp_path / "fuse"
    node = cluster.start(
        *("--data-dir", tmp_path / "data"),
        python=("-m", "tests.support.planted_bugs"),
        env={"FUSE": str(fuse)},
    )
    fuse.touch()
    assert node.request("POST", SAMPLES, {"samples": [1]}).status == 500
    wait_for(lambda: "hit a bug" in node.warnings)
    fuse.unlink()
    node.push([2, 3])
    assert node.query(scope="local")["count"] == 2
    assert node.log.count("RuntimeError: planted") >= 2


@pytest.mark.parametrize(
    ("other", "parameters"),
    [
        ({"samples": [[1, 2], [3, 5]], "columns": ["a", "b"]}, {}),
        ({"samples": [[1, 2], [3, 4]], "columns": ["b", "a"]}, {}),
        ({"samples": [[1, 2], [3, 4]], "columns": ["a", "b"], "labels": ["x", "y"]}, {}),
        ({"samples": [[1, 2], [3, 4]], "columns": ["a", "b"], "weights": [1, 2]}, {}),
        ({"samples": [[1, 2], [3, 4]], "columns": ["a", "b"]}, {"replace": "true"}),
    ],
)
def test_a_key_that_is_used_again_for_other_rows_is_refused(node, other, parameters):
    path, key = "/v1/streams/keyed/samples", {"Idempotency-Key": "k"}
    first = node.request("POST", path, {"samples": [[1, 2], [3, 4]], "columns": ["a", "b"]}, key)
    refused = node.request("POST", path, other, key, **parameters)
    assert (refused.status, "Idempotency-Key" in refused.detail) == (422, True)
    assert node.request("POST", path, b"B,A\n2,1\n4.0,3\n", key | CSV).json == first.json
    assert node.query(stream="keyed", scope="local")["count"] == 2


def test_a_key_is_held_to_its_rows_after_a_restart(cluster, tmp_path):
    node, key = cluster.start("--data-dir", tmp_path), {"Idempotency-Key": "k"}
    node.request("POST", SAMPLES, {"samples": [1]}, key)
    node.kill()
    node = cluster.start("--data-dir", tmp_path)
    assert node.request("POST", SAMPLES, {"samples": [2]}, key).status == 422
    assert node.request("POST", SAMPLES, {"samples": [1]}, key).status == 200
    assert node.query(scope="local")["count"] == 1
