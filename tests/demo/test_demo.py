"""`dkde demo`, as a process that starts real nodes."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.nodes import Rest, dkde, in_one_round, wait_for
from tests.support.pooled import kl_from_pooled, read_columns

pytestmark = pytest.mark.processes


@contextmanager
def running_demo(*arguments):
    command = [sys.executable, "-m", "dkde_node", "demo", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.terminate()


def test_twelve_stations_each_serve_the_pooled_density(data_dir):
    path = data_dir / "beijing_air_12sites.csv"
    rows = read_columns(path, "PM2.5", "O3")
    rows = rows[~(rows == "NA").any(axis=1) & (rows != "").all(axis=1)].astype(float)
    assert len(rows) == 17_005

    def check(node):
        summary = node.query()
        assert (summary["nodes"], summary["count"]) == (12, pytest.approx(17_005, rel=0.002))
        distance = kl_from_pooled(node, rows, [15, 5])
        assert distance < 1e-3
        return distance, round(summary["count"])

    with running_demo(path, "--by", "station", "--columns", "PM2.5,O3") as (_, result):
        found = [in_one_round(check, [Rest(node["url"])], members=12) for node in result["nodes"]]
    assert len(found) == 12
    print(f"worst KL {max(found)[0]:.1e}, counts {sorted({count for _, count in found})}")


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_stays_up_until_it_is_stopped_and_leaves_no_node_behind(stop):
    with running_demo("--nodes", 2, "--cycle", 0.1) as (process, result):
        first = Rest(result["nodes"][0]["url"])
        wait_for(lambda: first.query()["count"] == pytest.approx(result["rows"]))
        assert all(node["kl"] < node["kl_alone"] / 100 for node in result["nodes"])
        children = psutil.Process(process.pid).children()
        assert len(children) == 2
        process.send_signal(stop)
        assert process.wait(30) == 0
    assert not any(child.is_running() for child in children)


@pytest.mark.slow
def test_the_nodes_take_none_of_the_users_own_settings(tmp_path):
    env = {"DKDE_DATA_DIR": str(tmp_path)}
    result = dkde("demo", "--nodes", 2, "--cycle", 0.1, "--exit", env=env)
    assert result.returncode == 0, result.stderr
    assert "from 2 nodes" in result.stdout
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--by", "city"], "city"), (["--by", "site", "--columns", "wind"], "wind")],
)
def test_an_unknown_column_is_named_before_any_node_starts(tmp_path, options, cause):
    (tmp_path / "rows.csv").write_text("site,load\na,1\nb,2\n")
    result = dkde("demo", tmp_path / "rows.csv", *options)
    assert result.returncode != 0
    assert cause in result.stderr
    assert "Starting" not in result.stderr


def test_the_incident_takes_no_data_of_the_users():
    result = dkde("demo", "--incident", "--nodes", 3)
    assert (result.returncode, "--incident takes only" in result.stderr) == (2, True)
