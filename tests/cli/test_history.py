"""Tags and times, from a file to the tables and pictures of their answers."""

import csv
import io
import time
from xml.etree import ElementTree

import pandas as pd
import pytest

from tests.support.commands import Commands
from tests.support.nodes import Cluster, wait_for
from tests.support.recorded import in_history, recorded_calls

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("cli history")]

HOSTILE = ["=1+1", "\x1b[31mred", "$\\nope$", "_hidden"]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """It has loaded a file of tagged rows, and its settings file defines the stream `calls`."""
    folder = tmp_path_factory.mktemp("history")
    (folder / "rows.csv").write_text(
        f"ms,path,at\n1,/a,{time.time()}\n2,{'x' * 500},{time.time()}\n"
    )
    (folder / "node.toml").write_text(
        'name = "web-1"\nload = "rows.csv"\ntags = ["path"]\ntag = ["site=a", "rack=b"]\n'
        'time = "at"\n[streams.calls]\ncolumns = [{name = "ms"}]\ntags = ["route"]\n'
        "history_s = 3600\n"
    )
    with Cluster(folder) as nodes:
        yield nodes.start("--config", folder / "node.toml")


@pytest.fixture(scope="module")
def rows():
    return recorded_calls()


@pytest.fixture(scope="module")
def calls(node, rows):
    cli = Commands(node)
    cli.stream = cli.env["DKDE_STREAM"] = "calls"
    cli("define", "--tags", "status", "--history", "1d")
    local = pd.to_datetime(rows["at"], unit="s") + pd.Timedelta(hours=9)
    text = rows.assign(at=local).to_csv(index=False)
    cli("push", "-", "--tags", "route,status", "--time", "at", "--timezone", "+09:00", input=text)
    in_history(node, "calls")
    return cli


def test_the_name_the_tags_and_the_history_are_shown(calls):
    assert ["name", "web-1"] in map(str.split, calls("status").stdout.splitlines())
    listed = next(line for line in calls("streams").stdout.splitlines() if line.startswith("calls"))
    assert listed.split()[-4:] == ["24", "h", "route,", "status"]
    assert "history stays" in calls("define", "--history", 0).stderr


def test_adding_a_tag_leaves_the_rest_of_a_definition(node, cli):
    before = node.define(["ms"], cli.stream, tags=["a"], window_s=60, history_s=90, missing="keep")
    assert cli.json("define", "--tags", "b") == before | {"tags": ["a", "b"]}


def test_a_loaded_file_has_tags_and_its_overflow_is_told_in_the_log_and_on_stderr(node, cli):
    assert "1 rows of" in next(line for line in node.log.splitlines() if "'other'" in line)
    result = cli("quantiles", 0, "--stream", "default", "--by", "path,site", "--scope", "local")
    assert [line.split() for line in result.stdout.splitlines()[1:]] == [
        ["/a", "a", "1", "1"],
        ["other", "a", "1", "2"],
    ]


def test_groups_print_as_a_table(calls, rows):
    result = calls("quantiles", 0.5, "--by", "route", "--where", "status=500", "--last", "2h")
    heading, *lines = map(str.split, result.stdout.splitlines())
    assert heading == ["route", "count", "p50"]
    for (route, ms), line in zip(rows[rows.status == 500].groupby("route").ms, lines, strict=True):
        assert line[:2] == [route, f"{len(ms):,}"]
        assert float(line[2]) == pytest.approx(ms.median(), rel=0.02)
    assert result.stderr.count("From ") == 1


def test_steps_print_as_csv(calls, rows):
    text = calls("cdf", 50, "--step", "1m", "--last", "30m", "--csv").stdout
    found = pd.read_csv(io.StringIO(text)).dropna()
    minutes = (rows.ms <= 50).groupby(rows["at"] // 60 * 60).mean()
    assert [pd.Timestamp(start).timestamp() for start in found.start] == minutes.index.tolist()
    assert found["cdf(50)"].tolist() == pytest.approx(minutes.tolist(), abs=0.01)


def test_a_step_of_days_ends_on_a_date(node, cli):
    node.define(["ms"], cli.stream, history_s=30 * 86_400)
    assert "two rounds to enter the history" in cli.refusal("quantiles", "--last", "1h")
    moment = time.time() - 2 * 86_400
    cli.fill([7], times=moment)
    wait_for(lambda: cli.rest(last=5 * 86_400)["count"] == 1)
    lines = map(str.split, cli("quantiles", 0.5, "--step", "1d").stdout.splitlines())
    (line,) = (line for line in lines if line[-1] == "7")
    start = moment // 86_400 * 86_400
    for cells, at in ((line[:2], start), (line[3:5], start + 86_400)):
        assert cells == time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)).split()


def test_a_history_that_is_too_long_is_told_its_limit(cli):
    assert "at most 366 d" in cli.refusal("define", "--columns", "a", "--history", "400d", exits=2)


@pytest.mark.parametrize("span", ["120", "120s", "2m"])
def test_every_spelling_of_a_span_reaches_the_node(calls, rows, span):
    found = calls.json("summary", "--last", span, "--ago", span, "--where", "route=/b")
    assert 120 <= found["end"] - found["start"] <= 240
    within = rows["at"].between(found["start"], found["end"], "left") & (rows.route == "/b")
    assert found["count"] == pytest.approx(within.sum())


def test_drift_against_the_past_and_a_snapshot_of_one_tag(calls, rows, tmp_path):
    drift = calls("drift", "--against", "past", "--ago", "6m", "--where", "route=/a").stdout
    assert "6 min earlier" in drift
    assert float(drift.split()[-1]) > 0.5
    calls("export", "--snapshot", tmp_path / "saved.json", "--where", "route=/b")
    groups = calls.json("summary", "--from", tmp_path / "saved.json", "--by", "status")["groups"]
    expected = rows[rows.route == "/b"].status.astype(str).value_counts().to_dict()
    assert {group["tags"]["status"]: group["count"] for group in groups} == pytest.approx(expected)


def test_a_timeline_rises_where_the_calls_slow_down(calls):
    lines = calls("plot", "--last", "12m", "--step", "1m", "-q", 0.5).stdout.splitlines()
    drawn = [line for line in lines if "●" in line and ("│" in line or "┤" in line)]
    assert drawn[0].index("●") > drawn[-1].rindex("●")
    assert lines[-1] == "● p50"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("quantiles --last 0", 2, "no time"),
        ("quantiles --last soon", 2, "not a duration"),
        ("quantiles --ago -5m", 2, "not a duration"),
        ("quantiles --where route", 2, "route=/cart"),
        ("quantiles --by route,", 2, "list of tags"),
        ("quantiles --csv", 2, "needs --by or --step"),
        ("quantiles --by host", 1, "its tags are 'route', 'status'"),
        ("quantiles --step 1s", 1, "limit of 2,000 steps"),
        ("drift --against past", 2, "needs --ago"),
        ("plot --by route", 2, "add --step"),
        ("plot --step 1h --lower 9 --upper 1", 1, "nothing to draw"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(calls, arguments, status, cause):
    assert cause in calls.refusal(*arguments.split(), exits=status)


def test_tag_values_stay_text_in_tables_csv_and_pictures(node, cli, tmp_path):
    cli("define", "--columns", "ms", "--tags", "path", "--history", "1h")
    cli.fill([1, 2, 3, 4], tags={"path": HOSTILE})
    in_history(node, cli.stream, 4)
    asked = "--by", "path", "--step", "10m"
    for arguments in (["summary"], ["quantiles", *asked], ["plot", *asked]):
        printed = cli(*arguments).stdout
        assert "\x1b" not in printed
        assert "\\x1b[31mred" in printed
    cells = {row[0] for row in csv.reader(cli("summary", *asked, "--csv").stdout.splitlines())}
    assert cells == {"path", "'=1+1", "\\x1b[31mred", "$\\nope$", "_hidden"}
    cli("plot", *asked, "-o", tmp_path / "lines.svg")
    ElementTree.parse(tmp_path / "lines.svg")
    assert "p99 of path=$\\nope$" in (tmp_path / "lines.svg").read_text()


def test_an_answers_warning_goes_to_stderr_once(cli):
    cli.fill([[n, n % 7] for n in range(1_100)], tags={"id": list(range(1_100))})
    result = cli("quantiles", "--by", "id", "--scope", "local")
    assert result.stderr.count("Warning: ") == result.stderr.count("may lack rows") == 1
    assert result.stdout.split()[:3] == ["column", "id", "count"]


def test_push_explains_each_kind_of_bad_time(cli):
    cli("define", "--columns", "ms", "--history", "3h", "--tags", "route")
    now = time.time()
    text = f"ms,at\n1,{now}\n2,later\n3,{now + 7_200}\n4,{now - 86_400}\n"
    result = cli("push", "-", "--time", "at", input=text)
    assert "accepted 1 row, rejected 3 (1 bad_time, 1 in_future, 1 too_old)" in result.stdout
    for cause in ("line 3: 'later'", "ahead of the node's", "before the 3 h", "tags ['route']"):
        assert result.stderr.count(cause) == 1


def test_a_request_reads_tags_and_times_from_its_table(node, cli):
    node.define(["ms"], cli.stream, window_s=600, tags=["route", "host"])
    then = time.strftime("%d.%m.%Y %H:%M", time.gmtime(time.time() - 120))
    body = f"at;route;ms\n{then};/a;1,5\n01.01.2020 00:00;/b;2\n".encode()
    options = {"tags": "route", "tag": "host=a", "time": "at", "timezone": "UTC", "format": "csv"}
    path = f"/v1/streams/{cli.stream}/samples"
    assert "--time-format '%d.%m.%Y %H:%M'" in node.request("POST", path, body, **options).detail
    receipt = node.ok("POST", path, body, time_format="%d.%m.%Y %H:%M", **options)
    assert receipt["reasons"] == {"too_old": 1}
    assert cli.rest(scope="local")["tags"] == {"route": {"/a": 1}, "host": {"a": 1}}


def test_a_live_pipe_sends_tags_and_times_and_delete_everywhere_ends_them(node, cli):
    cli("define", "--columns", "ms", "--history", "1h", "--tags", "route")
    then = time.time() // 60 * 60 - 595
    with cli.piped("push", "-", "--tags", "route", "--time", "at") as process:
        for count, route in enumerate("ab", 1):
            process.stdin.write(f'{{"ms": 1, "route": "{route}", "at": {then * 1000:.0f}}}\n')
            wait_for(lambda n=count: cli.rest()["count"] == n, 60)
        process.communicate()
    in_history(node, cli.stream, 2)
    groups = cli.json("summary", "--by", "route", "--ago", "5m")["groups"]
    assert [group["tags"]["route"] for group in groups] == ["a", "b"]
    assert "and its history" in cli("delete", cli.stream, "--everywhere").stdout
    wait_for(lambda: cli.stream not in cli("streams").stdout)
