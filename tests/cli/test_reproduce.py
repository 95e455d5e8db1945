import json
import sys
from pkgutil import resolve_name

import pytest
from click.testing import CliRunner

from dkde_node._cli.main import main
from dkde_node._experiments.catalogue import EXPERIMENTS

QUICK = "sparse-1d", "--runs", "1"


def reproduce(*arguments):
    return CliRunner().invoke(main, ["reproduce", *map(str, arguments)])


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_exists_and_is_in_the_help(name):
    assert callable(resolve_name(f"dkde_node._experiments.{EXPERIMENTS[name].home}"))
    assert EXPERIMENTS[name].summary in reproduce("--help").stdout


def test_table_and_json_agree_and_the_seed_decides_them(tmp_path):
    table = reproduce(*QUICK, "--figure", tmp_path / "out.svg")
    same, other = (
        json.loads(reproduce(*QUICK, "--json", "--random-seed", seed).stdout) for seed in (0, 1)
    )
    line = next(line for line in table.stdout.splitlines() if line.startswith("D-optimal  "))
    assert float(line.split()[2]) == pytest.approx(same["l1"], rel=1e-3)
    assert other["l1"] != same["l1"]
    assert "Running" in table.stderr
    assert "<svg" in (tmp_path / "out.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sparse-3d"], "sparse-2d"),
        (["sparse-1d", "--runs", 0], "--runs"),
        (["sparse-1d", "--nodes", 5], "takes no --nodes"),
        (["sparse-1d", "--figure", "out.doc"], ".png"),
        (["sparse-1d", "--figure", "nowhere/out.png"], "does not exist"),
        (["ripley", "--data", "nowhere"], "does not exist"),
    ],
)
def test_wrong_usage_exits_with_2_and_the_cause(arguments, message):
    result = reproduce(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_missing_plot_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    result = reproduce(*QUICK, "--figure", tmp_path / "out.png")
    assert result.exit_code == 1
    assert "dkde-node[plot]" in result.stderr
    assert "Running" not in result.stderr
