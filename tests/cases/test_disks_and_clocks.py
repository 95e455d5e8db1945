"""No disk or clock takes rows away without a word, and what is called durable is so."""

import resource
import shutil

import numpy as np
import pytest

from tests.support.nodes import dkde, wait_for
from tests.support.odd_machine import OddMachine
from tests.support.small_disk import fill, small_disk

pytestmark = pytest.mark.processes

SAMPLES = "/v1/streams/default/samples"
DAY_S = 86_400


def count_of(node, stream="default"):
    return node.query(stream=stream, scope="local")["count"]


def killed_with_rows(cluster, folder):
    node = cluster.start("--data-dir", folder)
    for batch in range(10):
        node.push(np.arange(100) + batch)
    node.kill()


def test_a_flipped_bit_in_the_log_is_named_with_what_it_cost(cluster, tmp_path):
    killed_with_rows(cluster, tmp_path)
    log = bytearray((tmp_path / "dkde.sqlite3-wal").read_bytes())
    log[len(log) * 2 // 3] ^= 1
    (tmp_path / "dkde.sqlite3-wal").write_bytes(log)

    node = cluster.start("--data-dir", tmp_path)
    left = count_of(node)
    assert 0 < left < 1000
    said = f"stream 'default' held 1,000 rows and now holds {left:.0f}"
    assert said in node.warnings
    node.kill()
    node = cluster.start("--data-dir", tmp_path)
    assert said in node.warnings
    (tmp_path / "LOST.txt").unlink()
    assert node.warnings == ""


@pytest.mark.parametrize("harm", ["cut", "removed"])
def test_an_emptied_database_is_not_taken_for_a_new_one(cluster, tmp_path, harm):
    node = cluster.start("--data-dir", tmp_path)
    node.push([1, 2, 3])
    node.stop()
    database = tmp_path / "dkde.sqlite3"
    database.write_bytes(b"") if harm == "cut" else database.unlink()
    assert "held 3 rows and now holds 0" in cluster.start("--data-dir", tmp_path).warnings


def test_another_nodes_database_is_named_or_written_over(cluster, tmp_path):
    ours, theirs = (cluster.start("--data-dir", tmp_path / name) for name in "ab")
    for _ in range(5):
        theirs.push(np.arange(300))
    theirs.stop()
    ours.push([1, 2, 3])
    swap = tmp_path / "b" / "dkde.sqlite3", tmp_path / "a" / "dkde.sqlite3"
    shutil.copyfile(*swap)
    ours.push([4])
    ours.stop()
    ours = cluster.start("--data-dir", tmp_path / "a")
    assert (count_of(ours), ours.warnings) == (4, "")

    ours.stop()
    shutil.copyfile(*swap)
    warnings = cluster.start("--data-dir", tmp_path / "a").warnings
    assert "another node: stream 'default' held 4 rows" in warnings


def test_the_log_of_an_emptied_database_is_left_alone(cluster, tmp_path):
    killed_with_rows(cluster, tmp_path)
    (tmp_path / "dkde.sqlite3").write_bytes(b"")
    log = (tmp_path / "dkde.sqlite3-wal").read_bytes()
    refused = dkde("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path, timeout_s=60)
    assert (refused.returncode, "1,000 rows of stream 'default'" in refused.stderr) == (2, True)
    assert (tmp_path / "dkde.sqlite3-wal").read_bytes() == log


def test_a_removed_directory_takes_no_rows_and_gets_all_back_once_it_is_there(cluster, tmp_path):
    folder = tmp_path / "data"
    node = cluster.start("--data-dir", folder)
    keyed = "POST", SAMPLES, {"samples": [1, 2, 3]}, {"Idempotency-Key": "k"}
    node.request(*keyed)
    shutil.rmtree(folder)
    wait_for(lambda: "3 rows of stream 'default' are in memory only" in node.warnings, 10)
    assert node.request("POST", SAMPLES, {"samples": [4]}).status == 507
    assert node.request(*keyed).status == 507

    folder.mkdir()
    wait_for(lambda: node.warnings == "")
    node.kill()
    node = cluster.start("--data-dir", folder)
    assert (node.request(*keyed).status, count_of(node)) == (200, 3)


@pytest.mark.slow
@pytest.mark.parametrize("file", ["dkde.sqlite3", "dkde.sqlite3-wal"])
@pytest.mark.parametrize("harm", ["cut", "removed"])
def test_a_file_that_goes_under_a_running_node_is_written_again(cluster, tmp_path, file, harm):
    node = cluster.start("--data-dir", tmp_path)
    node.push([1, 2, 3])
    (tmp_path / file).write_bytes(b"") if harm == "cut" else (tmp_path / file).unlink()
    assert node.push([4], "later")["durable"]
    node.kill()
    node = cluster.start("--data-dir", tmp_path)
    assert (count_of(node), count_of(node, "later")) == (3, 1)


@pytest.mark.slow
@pytest.mark.parametrize("rebooted", [False, True])
def test_rows_outlast_a_wall_clock_that_jumps_ahead_and_back(cluster, tmp_path, rebooted):
    machine = OddMachine(tmp_path)
    options = "--data-dir", tmp_path / "data"
    node = cluster.start(*options, **machine.options)
    node.define(["x"], window_s=3600)
    node.push([1, 2, 3])
    node.kill()

    boot = {"boot_id": "another"} if rebooted else {}
    machine.set(clock_offset_s=DAY_S, **boot)
    node = cluster.start(*options, **machine.options)
    node.push([4])
    assert count_of(node) == (1 if rebooted else 4)  # after a reboot, a day may really have passed
    machine.set(**boot)
    wait_for(lambda: count_of(node) == 4, 10)
    node.kill()
    assert count_of(cluster.start(*options, **machine.options)) == 4


def test_rows_taken_before_the_wall_clock_was_set_outlast_a_reboot(cluster, tmp_path):
    machine = OddMachine(tmp_path)
    machine.set(clock_offset_s=-DAY_S)
    node = cluster.start("--data-dir", tmp_path / "data", **machine.options)
    node.define(["x"], window_s=3600)
    node.push([1, 2, 3])
    machine.set()
    node.push([1], "other")
    node.kill()
    machine.set(boot_id="another")
    assert count_of(cluster.start("--data-dir", tmp_path / "data", **machine.options)) == 3


def test_a_node_that_can_write_nothing_still_starts_and_answers(cluster, tmp_path):
    killed_with_rows(cluster, tmp_path / "data")
    size = (tmp_path / "data" / "dkde.sqlite3-wal").stat().st_size
    limited = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, ({size}, {size}))"
    python = "-c", f"{limited}; from dkde_node._cli.main import main; main()"
    node = cluster.start("--data-dir", tmp_path / "data", python=python)
    assert (count_of(node), "cannot be written" in node.warnings) == (1000, True)
    assert node.ok("DELETE", "/v1/streams/default")["dropped"] == 1000
    assert node.push([1])["durable"]


@pytest.mark.containers
@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_on_a_full_disk_a_node_starts_and_a_deletion_frees_space(cluster, tmp_path, ending):
    rng = np.random.default_rng(0)
    with small_disk(tmp_path / "disk", 8) as disk:
        node = cluster.start("--data-dir", disk / "data")
        node.push([1, 2, 3])
        rows = {"samples": rng.normal(size=(256, 16)).round(2).tolist()}
        filled = 0
        while (
            answer := node.request("POST", f"/v1/streams/wide{filled}/samples", rows)
        ).status == 200:
            filled += 1
        assert (answer.status, "disk is full" in answer.detail) == (507, True)
        getattr(node, ending)()
        fill(disk)

        node = cluster.start("--data-dir", disk / "data")
        assert (count_of(node), count_of(node, f"wide{filled - 1}")) == (3, 256)
        assert node.ok("DELETE", "/v1/streams/wide0")["dropped"] == 256
        assert shutil.disk_usage(disk).free > 500_000
        node.push([4])
        node.kill()
        node = cluster.start("--data-dir", disk / "data")
        assert (count_of(node), count_of(node, f"wide{filled - 1}"), node.warnings) == (4, 256, "")
