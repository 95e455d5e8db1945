"""The examples in the reference pages of the commands and the clients."""

from datetime import datetime

import numpy as np
import openpyxl
import pytest

from tests.support.guides import Guide
from tests.support.nodes import wait_for

pytestmark = pytest.mark.processes


def serve(guide):
    guide.shell("dkde serve &")
    wait_for(lambda: guide.node().get("/healthz"), 60)


def test_commands(tmp_path):
    with Guide("commands.md", tmp_path) as guide:
        serve(guide)
        guide.run("dkde define")
        assert guide.run("dkde push").stdout == guide.block("accepted 3 rows")
        assert guide.run("dkde score").stdout.endswith(",yes\n")
        wait_for(lambda: guide.node().query(stream="latency", last=3_600)["count"] == 3)
        assert guide.run("--by route --last").stdout.startswith(guide.block("route  count"))
        assert "p99 of route=/cart" in guide.run("dkde plot").stdout


@pytest.mark.slow
def test_files(tmp_path):
    """Each example makes the default stream, so each gets one of its own here."""
    (tmp_path / "readings.csv").write_text("site,temp,humidity\na,21,40\n")
    (tmp_path / "air.csv").write_text("T;RH\n13,6;48,9\n-200;-200\n")
    (tmp_path / "calls.csv").write_text("at,route,version,ms\n2026-03-14T12:00:00Z,/a,2,5\n")
    book = openpyxl.Workbook()
    book.active.title = "March"
    book.active.append(["day", "kWh"])
    book.active.append([datetime(2026, 3, 14), 7.5])
    book.save(tmp_path / "meters.xlsx")
    (tmp_path / "sensor.log").write_text("21.5\n22\n")
    with Guide("files.md", tmp_path) as guide:
        serve(guide)
        for name, line in zip("abcde", guide.block("dkde push").splitlines(), strict=True):
            guide.shell(f"(export DKDE_STREAM={name}; {line}) &")
        wait_for(
            lambda: [guide.node().query(stream=s)["count"] for s in "abcde"] == [1, 1, 1, 1, 2], 60
        )


def test_python(tmp_path):
    with Guide("python.md", tmp_path) as guide:
        serve(guide)
        for text in ("Client(", ".query(", "DataFrame", "history_s", "AsyncClient", "Snapshot"):
            guide.run(text)
        wait_for(lambda: guide.node().query(stream="calls", last=7_200)["count"] == 3_600)
        guide.run("to_frame")
        found = guide.namespace
        assert [found["p50"], found["p99"]] == pytest.approx(np.exp([3, 3 + 0.5 * 2.326]), rel=0.03)
        assert found["frame"]["guess"].dropna().tolist() == ["a", "a", "b"]
        assert dict(found["by_route"][["route", "p99"]].values) == {"/cart": 80, "/home": 12}
        assert found["timeline"]["cdf(50)"].median() == pytest.approx(0.5, abs=0.01)
        assert found["second"] < 0.01 < found["first"]
