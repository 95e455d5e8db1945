"""--interval, --explain, --keep, --count and --missing."""

import csv
import io

import numpy as np
import pytest

from dkde_node import Client
from tests.support.known_truths import pairs

ROWS = pairs(np.random.default_rng(0), 400)


@pytest.fixture
def filled(cli):
    cli("define", "--columns", "a,b", "--missing", "keep")
    cli.fill(ROWS, labels=np.where(ROWS[:, 0] > 0, "up", "down").tolist())
    return cli


def table(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_quantiles_print_their_intervals_and_say_which_is_open(filled):
    result = filled("quantiles", 0.5, 0.999, "-c", "a", "--interval", 0.95)
    heading, median, top = map(str.split, result.stdout.splitlines())
    rest = filled.rest("/quantiles", q=0.5, column="a", interval=0.95)
    assert heading == ["q", "a", "lower", "upper"]
    assert list(map(float, median[2:])) == pytest.approx(rest["lower"] + rest["upper"], rel=1e-5)
    assert top[3] == "inf"
    assert "too few" in result.stderr


def test_a_condition_tells_its_support_for_the_whole_and_for_each_group(filled):
    result = filled("cdf", 0, "--given", "a=1", "--by", "label", "--csv", "--interval", 0.9)
    support = filled.rest(**{"given.a": 1})["support"]
    assert f"About {round(support)} rows" in result.stderr
    assert [*table(result)[0]][2:] == ["support", "cdf(0)", "lower(cdf(0))", "upper(cdf(0))"]


def test_the_summary_prints_correlations(filled):
    assert f"a            1.00  {np.corrcoef(ROWS.T)[0, 1]:.2f}" in filled("summary").stdout


def test_kept_columns_stand_beside_the_reasons_as_text(filled):
    text = 'id,label,a,b\n007,"x, y",0,9\n1.50,=A1,-9,\n3,,,\n'
    result = filled("classify", "--keep", "id,label,a", "--explain", input=text)
    found = [[row[name] for name in ("id", "input_label", "culprit")] for row in table(result)]
    assert found == [["007", "x, y", "b"], ["1.50", "'=A1", "a"], ["3", "", ""]]
    assert "no answer for 1 row " in result.stderr


def test_json_holds_the_reasons_and_kept_columns_of_every_batch(filled, tmp_path):
    (file := tmp_path / "many.csv").write_text("".join(f"{n},0,9\n" for n in range(5001)))
    found = filled.json("score", file, "--keep", 1, "--explain")
    assert [*found["kept"].values()] == [list(map(str, range(5001)))]
    assert len(found["by_column"]["a"]) == found["culprits"].count("b") == 5001


def test_a_live_pipe_keeps_columns_row_by_row(filled):
    with filled.piped("score", "-", "--keep", "device", "--explain", "--only-unusual") as pipe:
        pipe.stdin.write('{"device": "d1", "a": 0, "b": 9}\n')
        assert pipe.stdout.readline().startswith("row,device,a,b,tail,unusual,culprit,")
        assert pipe.stdout.readline().startswith("1,d1,0,9,")
        pipe.stdin.write('{"device": "d2", "a": 0, "b": 0}\n{"device": 3, "a": 9, "b": 0}\n')
        assert pipe.stdout.readline().startswith("3,3,9,0,")
        pipe.stdin.close()


def test_a_row_with_an_empty_cell_reaches_the_node_by_every_way(cli):
    cli("define", "--columns", "a,b", "--missing", "keep")
    cli("push", "-", input="a,b\n1,2\n3,\n,4\n")
    cli("push", "-", input='{"a": 1, "b": 2}\n{"a": 3}\n{"a": null, "b": 4}\n')
    with Client(cli.node.url) as client:
        client.stream(cli.stream).push(np.ma.masked_equal([[1, 2], [3, 0], [0, 4]], 0))
    found = cli.json("summary")
    assert (found["count"], found["column_counts"], found["max"]) == (9, [6, 6], [3, 4])
    assert "median" in cli("summary").stdout


def test_a_change_to_a_definition_leaves_missing_as_it_is(filled):
    assert filled.json("define", "--bandwidth", "scott")["missing"] == "keep"


def test_counts_come_from_a_column_by_push_by_body_and_by_load(cli, cluster, tmp_path):
    (file := tmp_path / "counts.csv").write_text("ms,n\n10,900\n20,100\n30,\n")
    assert cli.json("push", file, "--count", "n")["reasons"] == {"bad_count": 1}
    path, kind = "/v1/streams/default/samples", {"Content-Type": "text/csv"}
    cli.node.request("POST", path, file.read_bytes(), kind, count="n")
    loaded = cluster.start("--load", file, "--count", "n")
    for node, stream in (cli.node, cli.stream), (cli.node, "default"), (loaded, "default"):
        found = node.query("/cdf", stream, at=10, interval=0.95, scope="local")
        assert (found["count"], found["cdf"]) == (1000, [0.9])
        assert found["upper"][0] - found["lower"][0] == pytest.approx(0.037, abs=0.002)
