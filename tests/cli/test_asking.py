import csv
import io
import json
import re

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from dkde_node._api.shapes.operations import Frozen
from dkde_node._cli.caveats import Caveats

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("asking")]

LOCAL = ("--scope", "local")
ROWS = np.random.default_rng(0).normal([0, 50], [1, 5], (100, 2))
HOSTILE = ["=1+1", "[red]$\\x$<b>\x1b[2J\u202e"]


@pytest.fixture
def pair(cli):
    cli.fill(ROWS, columns=["a", "b"])
    return cli


def records(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def cells(result):
    return [line.split() for line in result.stdout.splitlines()]


def test_points_can_be_given_in_each_obvious_way(pair, tmp_path):
    kde = norm.pdf([-1.5, 48], ROWS, [1, 2]).prod(axis=1).mean()
    (file := tmp_path / "points.csv").write_text("id;B;A\n1;48;-1,5\n")
    ways = [
        (["-1.5,48"], None),
        (["-1.5", "48"], None),
        (["--at", "-1.5,48"], None),
        ([file], None),
        (["-"], "-1.5 48\n"),
        ([], '{"b": 48, "a": -1.5}\n'),
        (["-", "--columns", "y,x"], "x,y\n48,-1.5\n"),
    ]
    for arguments, piped in ways:
        found = pair.json("pdf", *arguments, "--bandwidth", "1,2", *LOCAL, input=piped)
        assert found["pdf"] == pytest.approx([kde]), arguments


def test_points_of_other_columns_are_refused(pair):
    assert "['a', 'b']" in pair.refusal("pdf", "1,2,3", exits=2)
    assert "choose them with --columns" in pair.refusal("pdf", "-", input="x,y\n1,2\n")
    assert "absent.csv cannot be read" in pair.refusal("pdf", "absent.csv")


def test_a_list_is_many_points_of_one_column_and_given_takes_a_column_away(pair):
    found = records(pair("pdf", "-1,0", "1", "--given", "b=50", *LOCAL))
    expected = pair.rest("/pdf", at=[-1, 0, 1], scope="local", **{"given.b": 50})["pdf"]
    assert [float(row["pdf"]) for row in found] == pytest.approx(expected, rel=1e-5)


def test_a_long_file_gives_one_document_with_every_row_in_its_place(pair):
    result = pair("score", "--json", *LOCAL, input="a,b\n" + "0,50\n" * 6000 + "NA,1\n9,50\n")
    tails = json.loads(result.stdout)["tail"]
    assert (len(tails), tails[6000]) == (6002, None)
    assert tails[6001] < 0.01 < tails[5999]
    assert "no answer for 1 row" in result.stderr


def test_only_unusual_rows_keep_their_numbers(pair):
    found = records(pair("score", "0,50", "9,50", "0,51", "--only-unusual"))
    assert [(row["row"], row["a"], row["unusual"]) for row in found] == [("2", "9", "yes")]


def test_piped_readings_are_scored_as_they_come_even_if_the_data_comes_later(cli):
    with cli.piped("score", "-", *LOCAL) as score:
        score.stdin.write("a,b\n0,50\n")
        assert "no answer for now" in score.stderr.readline()
        cli.fill(ROWS, columns=["a", "b"])
        score.stdin.write("0,50\n")
        assert score.stdout.readline() == "row,a,b,tail,unusual\n"
        assert re.fullmatch(r"2,0,50,[\d.]+,no\n", score.stdout.readline())
        score.stdin.write("9,50\n")
        assert score.stdout.readline().endswith(",yes\n")
        assert "1 row came before there was any data" in score.communicate()[1]
    assert score.returncode == 1


def test_classify_follows_the_priors(cli):
    cli.fill([0, 0, 0, 2], labels=[-1, -1, -1, 1])
    options = ["1", "--bandwidth", "1", *LOCAL]
    [row] = records(cli("classify", *options))
    assert (row["label"], row["p(-1)"], row["p(1)"]) == ("-1", "0.75", "0.25")
    found = cli.json("classify", *options, "--priors", "equal")
    assert found["posteriors"] == [pytest.approx([0.5, 0.5])]


def test_quantiles_cdf_and_summary(cli):
    cli.fill([[-4, 1.7e12], [6, 1.7e12 + 1], [8, 1.7e12 + 2]], columns=["a", "ms"])
    assert cells(cli("quantiles", "0", "-q", "0.5,1")) == [
        ["q", "a", "ms"],
        ["0", "-4", "1700000000000"],
        ["0.5", "6", "1700000000001"],
        ["1", "8", "1700000000002"],
    ]
    assert cli.json("quantiles", "--q", "0.5", "--column", "a")["values"] == [6]
    assert cells(cli("cdf", "-5", "7", "-c", "a"))[1:] == [["-5", "0"], ["7", "0.666667"]]
    assert cells(cli("summary"))[3][:4] == ["a", "-4", "3.33333", "8"]
    assert "choose from 'a', 'ms'" in cli.refusal("quantiles", "--column", "c")


def test_an_empty_stream_has_a_summary_and_no_quantiles(cli):
    assert "neither holds nor has heard" in cli.refusal("summary")
    cli("define", "--columns", "x")
    assert "0 rows" in cli("summary").stdout
    assert "no data" in cli.refusal("quantiles")


def test_drift_ranks_the_column_that_moved_first(pair):
    pair("baseline")
    pair.fill(ROWS + np.array([0, 100]))
    lines = cells(pair("drift", "--against", "baseline", *LOCAL))
    assert [line[0] for line in lines[3:]] == ["b", "a"]
    assert float(lines[3][1]) == pytest.approx(0.5, abs=0.01)


def test_an_unconverged_answer_says_so_once_and_so_does_its_recovery(capsys):
    caveats = Caveats(None)
    for converged in (False, False, True, True):
        caveats.tell(Frozen("cluster", 7, 1.0, converged, 0.4, 32, 900.0))
    first, second = capsys.readouterr().err.splitlines()
    assert "has not converged (imbalance 0.40)" in first
    assert "current now, with 900 rows from 32 nodes" in second


@pytest.mark.parametrize("size", [[], ["--kernels", 3]])
def test_the_exported_csv_is_the_density(pair, size):
    text = pair("export", "--format", "csv", *size, *LOCAL).stdout
    kernels = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1, ndmin=2)
    density = sum(
        weight * multivariate_normal([a, b], [[aa, ab], [ab, bb]]).pdf([0.5, 52])
        for weight, a, b, aa, ab, bb in kernels
    )
    assert len(kernels) <= (3 if size else 100)
    assert [density] == pytest.approx(pair.json("pdf", "0.5,52", *size, *LOCAL)["pdf"])


def test_export_writes_files_and_a_snapshot_answers_with_no_node(pair, tmp_path):
    pair("export", *LOCAL, "-o", tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text()) == pair.rest("/mixture", scope="local")
    assert "cannot be written" in pair.refusal("export", "-o", tmp_path / "absent" / "model.csv")
    pair("export", *LOCAL, "--snapshot", saved := tmp_path / "saved.json")
    asked = (["quantiles"], ["score", "1,55"], ["plot"])
    online = [pair(*arguments, *LOCAL).stdout for arguments in asked]
    pair("delete", pair.stream)
    assert [pair(*arguments, "--from", saved).stdout for arguments in asked] == online


@pytest.mark.parametrize("kinds", [[], ["--log", "x"]])
def test_the_curve_peaks_over_the_tick_of_the_mode(cli, kinds):
    cli("define", "--columns", "x", *kinds)
    cli.fill([1, 100, 100, 100, 400])
    lines = cli("plot", "--bandwidth", 0.2 if kinds else 10).stdout.splitlines()
    assert abs(lines[1].index("█") - (lines[-2].index(" 100") + 2)) <= 1
    assert max(map(len, lines)) <= 80


def test_the_map_has_the_second_column_upwards(cli):
    cli.fill([[0, 0], *[[10, 100]] * 9], columns=["across", "up"])
    lines = cli("plot", "--bandwidth", "1,10").stdout.splitlines()
    [peak] = [line for line in lines if line.lstrip().startswith("100┤")]
    assert lines.index(peak) < len(lines) / 2
    assert peak.index("█") > 50


@pytest.mark.parametrize("rows", [[21.5], [1.7e12, 1.7e12 + 9], [1e-30, 2e-30], [[1, 2]]])
def test_odd_data_can_be_drawn(cli, rows):
    cli.fill(rows)
    assert "█" in cli("plot").stdout


def test_hostile_names_stay_text(cli, tmp_path):
    cli.fill(ROWS, columns=HOSTILE, labels=HOSTILE * 50)
    for arguments in (["streams"], ["summary"], ["quantiles"], ["drift"], ["plot"], ["pdf", "0,1"]):
        shown = cli(*arguments).output
        assert "[red]$\\x$<b>\\x1b[2J\\u202e" in shown
        assert not {"\x1b", "\u202e"} & set(shown)
    assert cli.json("summary")["classes"] == HOSTILE
    for arguments in (["classify", *(f"{a},{b}" for a, b in ROWS)], ["export", "--format", "csv"]):
        table = csv.reader(io.StringIO(cli(*arguments).stdout))
        assert not [cell for row in table for cell in row if cell.startswith("=")]
    for columns in (HOSTILE, HOSTILE[1:]):
        cli("plot", *columns, "--label", HOSTILE[1], "-o", tmp_path / "density.png")
        assert (tmp_path / "density.png").read_bytes().startswith(b"\x89PNG")


def test_drawn_rows_keep_a_flag_a_flag_unless_they_are_smoothed(cli):
    cli.fill(np.column_stack([ROWS[:, 0], ROWS[:, 1] > 50]), columns=["a", "on"])
    drawn = records(cli("draw", 200, "--seed", 1, *LOCAL))
    assert (len(drawn), {float(row["on"]) for row in drawn}) == (200, {0, 1})
    assert len({row["on"] for row in records(cli("draw", 200, "--smooth", *LOCAL))}) == 200
