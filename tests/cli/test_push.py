import json
import os
import pty
import signal

import psutil
import pytest

from tests.support.commands import Commands
from tests.support.lossy import LossyProxy
from tests.support.nodes import wait_for
from tests.support.ports import free_port

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("push")]

# Sound for more than one batch, and then not text.
SPOILT = b"x\n" + b"1.5\n" * 80_000 + b"\xff\n"


@pytest.fixture
def table(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1.5,2\n3,4\n",
        "a\tb\n1.5\t2\n3\t4",
        "\ufeffReadings\r\n\r\na;b\r\n1,5;2\r\n;\r\n3;4\r\n",
        '{"a": 1.5, "b": 2}\n{"b": 4, "a": 3}\n',
        "1.5 2\n3 4\n",
    ],
)
def test_every_format_gives_the_same_rows(cli, table, content):
    assert cli.json("push", table(content))["accepted"] == 2
    assert cli.json("push", "-", input=content)["accepted"] == 2
    summary = cli.rest(scope="local")
    assert (summary["count"], summary["mean"]) == (4, pytest.approx([2.25, 3]))


@pytest.mark.parametrize(
    ("name", "options", "count", "mean"),
    [
        ("messy_airquality_semicolon.csv", ["--columns", "T", "--missing", "-200"], 8991, 18.318),
        ("messy_gistemp_title_stars.csv", ["--columns", "J-D"], 143, 0.05993),
    ],
)
def test_real_messy_files_give_their_known_answers(cli, data_dir, name, options, count, mean):
    assert cli.json("push", data_dir / name, *options)["accepted"] == count
    assert cli.rest(scope="local")["mean"] == pytest.approx([mean], rel=1e-4)


def test_a_table_that_loses_many_rows_to_gaps_is_told_how_to_keep_them(cli, table):
    path = table("a,b\n1,2\n3,\n5,6\nNA,NA\n")
    assert "dkde define --missing keep" in cli("push", path).stderr
    cli("define", "--missing", "keep")
    again = cli("push", path, "--replace")
    assert ("accepted 3 rows" in again.stdout, "--missing" in again.stderr) == (True, False)


def test_every_bad_row_is_counted_and_the_first_is_named(cli, table):
    cli.node.define([{"name": "x", "lower": 0}], cli.stream)
    result = cli("push", table("x\n4\nNA\n6\nabout 7\n-1\n1e999\n8\n"))
    assert "accepted 3 rows, rejected 4 (2 missing, 1 non_finite, 1 out_of_bounds)" in result.stdout
    assert "line 5: 'about 7'" in result.stderr


def test_labels_and_weights_come_from_columns(cli, table):
    cli("push", table("site,n,x\na,9,0\nb,1,100\n"), "--label", "site", "--weight", "2")
    assert cli.rest(scope="local")["class_counts"] == {"a": 9, "b": 1}


def test_a_stream_takes_its_own_columns_by_name(cli, table):
    cli.node.define(["b", "a"], cli.stream)
    assert "no use for the columns ['id']" in cli("push", table("id,A,B\n7,1,2\n")).stderr
    assert cli.rest(scope="local")["mean"] == [2, 1]
    assert "has the columns ['b', 'a']" in cli.refusal("push", table("c,d\n1,2\n"))


def test_replace_keeps_every_batch_of_the_new_file_and_none_of_the_old(cli, table):
    cli.fill([1000], columns=["x"])
    cli("push", table("x\n1\n" + "NA\n" * 50_000 + "1\n" * 60_000), "--replace")
    summary = cli.rest(scope="local")
    assert (summary["count"], summary["max"]) == (60_001, [1])


@pytest.mark.parametrize("content", [SPOILT, b"", b"x\n", b"x\nNA\n", b"y\n1\n"], ids=range(5))
@pytest.mark.parametrize("replace", [["--replace"], []], ids=["replace", "add"])
def test_a_bad_file_changes_nothing(cli, table, content, replace):
    cli.fill([5, 6], columns=["x"])
    assert "Error" in cli("push", table(content), *replace, exits=1).stderr
    assert cli.local_count() == 2


def test_a_bad_pipe_replaces_nothing(cli):
    cli.fill([5, 6], columns=["x"])
    with cli.piped("push", "-", "--replace") as push:
        push.stdin.buffer.write(SPOILT)
        assert "--encoding" in push.communicate()[1]
    assert (push.returncode, cli.local_count()) == (1, 2)


def test_a_missing_file_is_named(cli):
    assert "absent.csv cannot be read: No such file" in cli.refusal("push", "absent.csv")


def test_lost_replies_and_a_busy_node_count_no_row_twice(cli, table):
    with LossyProxy(cli.node, "lose_reply", 503, None, "lose_reply") as proxy:
        receipt = cli.json("push", table("1\n" * 60_000), "--replace", "--node", proxy.url)
    assert (receipt["accepted"], cli.local_count(), proxy.writes) == (60_000, 60_000, 5)


def test_a_push_that_breaks_off_says_how_far_it_got(cli, table):
    with LossyProxy(cli.node, None, "lose_reply") as proxy:
        result = cli("push", table("1\n" * 50_007), "--node", proxy.url, "--retry", 0, exits=1)
    assert "accepted 50,000 rows" in result.stdout
    assert "may or may not have the next 7 rows" in result.stderr


def test_piped_rows_go_in_as_they_come_and_outlast_a_restart(cluster, tmp_path):
    node = cluster.start("--data-dir", tmp_path, "--listen", f"127.0.0.1:{free_port()}")
    cli = Commands(node)
    with cli.piped("push", "-", "--json") as push:
        push.stdin.write("t,h\n20,40\n")
        wait_for(lambda: cli.local_count() == 1)
        push.stdin.write("21,NA\n")
        assert "rejecting some rows (missing)" in push.stderr.readline()
        node.kill()
        push.stdin.write("22,42\n")
        cluster.start("--data-dir", tmp_path, "--listen", node.address)
        wait_for(lambda: cli.local_count() == 2)
        push.stdin.write("23,1e999\n")
        assert any("(non_finite)" in line for line in push.stderr)
        push.send_signal(signal.SIGTERM)
        receipt = json.loads(push.stdout.read())
    assert (receipt["accepted"], receipt["rejected"], receipt["durable"]) == (2, 2, True)


@pytest.mark.slow
def test_memory_does_not_grow_with_the_input(cli):
    block = "1.234567890123\n" * 250_000
    with cli.piped("push", "-") as push:

        def memory_after(blocks, total):
            push.stdin.write(block * blocks)
            wait_for(lambda: cli.local_count() == 250_000 * total, 120, 0.5)
            return psutil.Process(push.pid).memory_info().rss

        early, late = memory_after(2, 2), memory_after(6, 8)
    assert late - early < 8 * 6 * 250_000 / 2  # half of the new rows as bare floats


def test_a_terminal_gets_a_progress_bar(cli, table):
    screen, terminal = pty.openpty()
    cli.env["TERM"] = "xterm"
    with cli.piped("push", table("1\n2\n"), stderr=terminal) as push:
        assert push.stdout.read().startswith(f"{cli.stream}: accepted 2 rows")
    shown = os.read(screen, 65_536).decode()
    os.close(screen)
    os.close(terminal)
    assert "Sending" in shown
    assert "100%" in shown
