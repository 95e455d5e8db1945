"""Every format by every route, and labels that look alike."""

import numpy as np
import pytest

from dkde_node._api.answers.subject import Choice, QueriedStream
from dkde_node._density.kernels.summarising import summarise_rows
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from tests.support.commands import Commands
from tests.support.formats import FORMATS, written

pytestmark = pytest.mark.processes

ROWS = np.random.default_rng(0).normal(size=(600, 2)).round(6)
TABLE = {"site": ["a", "b", "b"] * 200, "x": ROWS[:, 0].tolist(), "y": ROWS[:, 1].tolist()}


def estimate(cli):
    summary = cli.rest(scope="local")
    tails = cli.json("score", "--scope", "local", "--label", "b", "0,0", "1,2")["tail"]
    return summary["count"], summary["classes"], summary["mean"], tails


def test_one_table_gives_one_estimate_and_one_score_in_every_format(node, tmp_path):
    estimates, scores = [], []
    for format in FORMATS:
        pushed, posted, path = Commands(node), Commands(node), tmp_path / f"table.{format}"
        path.write_bytes(written(TABLE, format))
        pushed("push", path, "--label", "site")
        headers = {
            "Content-Type": "application/octet-stream"
            if "csv" != format != "ndjson"
            else "text/csv"
        }
        answer = node.request(
            "POST", f"/v1/streams/{posted.stream}/samples", path.read_bytes(), headers, label="site"
        )
        assert answer.json["accepted"] == 600
        estimates += [estimate(pushed), estimate(posted)]
        scores.append(pushed("score", path, "--scope", "local", "--keep", "site").stdout)
    assert estimates[0][2] == pytest.approx(ROWS.mean(0))
    assert estimates == [estimates[0]] * len(estimates)
    assert set(scores) == {scores[0]}
    assert scores[0].count("\n") == 601


def test_a_workbook_may_come_through_a_pipe(cli):
    with cli.piped("push", "-") as push:
        push.stdin.buffer.write(written(TABLE, "xlsx"))
        assert "accepted 600 rows" in push.communicate(timeout=120)[0]


def test_a_node_loads_parquet(cluster, tmp_path):
    (path := tmp_path / "table.parquet").write_bytes(written(TABLE, "parquet"))
    assert cluster.start("--load", path).query(scope="local")["count"] == 600


def test_rows_without_a_label_are_explained_and_the_advice_keeps_them(cluster, cli, tmp_path):
    (path := tmp_path / "table.csv").write_text("x,smoker\n1,yes\n2,\n3,no\n4,\n")
    advice = "--tags in place of --label"
    assert advice in cluster.start("--load", path, "--label", "smoker").log
    pushed = cli("push", path, "--label", "smoker", "--stream", "labelled")
    assert "2 missing_label" in pushed.stdout
    assert advice in pushed.stderr
    assert advice not in cli("push", path, "--tags", "smoker").stderr
    assert cli.rest(scope="local")["count"] == 4


SPELLINGS = ["Café 1", "Cafe\u0301 1", "Café\u00a01", " Café 1", "\ufeffCafé 1\u200b"]


def test_labels_and_tags_that_look_alike_are_one_by_every_route_and_in_queries(cli):
    cli.fill([1.0] * 5, labels=SPELLINGS, tags={"room": SPELLINGS})
    text = "value,s,room\n" + "".join(f"2,{own},{own}\n" for own in SPELLINGS)
    cli("push", "-", "--label", "s", "--tags", "room", input=text)
    cli.fill([3.0], labels=["café 1"], tags={"room": "Cafe 1"})
    assert cli.rest(scope="local")["classes"] == ["Café 1", "café 1"]
    for own in SPELLINGS:
        assert cli.rest(scope="local", label=own)["count"] == 10
        assert cli.rest(scope="local", **{"where.room": own})["count"] == 10


def test_labels_that_were_stored_apart_are_answered_as_one():
    columns = (Column("x"),)
    rows = ROWS[:100, :1].copy()
    summary = Summary(summarise_rows(rows, None, 32), rows.min(0), rows.max(0), 100.0)
    stored = dict.fromkeys(SPELLINGS, summary)
    stream = QueriedStream("s", Definition(columns), stored)
    assert stream.classes == ["Café 1"]
    assert stream.kde(Choice("Café 1")).count == pytest.approx(500)
