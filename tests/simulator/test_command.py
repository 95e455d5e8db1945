import json

import pytest
from click.testing import CliRunner

from dkde_node._cli.experimenting.simulate import simulate
from dkde_node._cli.main import main
from dkde_node._simulator.generated import five_gaussians
from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Simulation


def run(arguments, *paths):
    return CliRunner().invoke(main, ["simulate", *arguments.split(), *map(str, paths)])


def document(arguments, *paths):
    result = run(f"--json {arguments}", *paths)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture
def table(tmp_path):
    lines = [f"site {n % 3},{'ab'[n % 2]},{n},{n * n % 17},{1 + n % 4}" for n in range(60)]
    path = tmp_path / "rows.csv"
    path.write_text("\n".join(["site,kind,x,y,w", *lines, "site 0,a,NA,1,1", "site 0,a,1,1,-2"]))
    return path


def test_json_has_one_entry_a_cycle_and_the_error_falls():
    cycles = document("--nodes 12 --cycles 14 --random-seed 1")["cycles"]
    assert [cycle["cycle"] for cycle in cycles] == list(range(1, 15))
    assert cycles[-1]["kl_mean"] < cycles[0]["kl_mean"] / 1000
    assert all(cycle["kl_var"] > 0 and cycle["bytes"] > 0 for cycle in cycles)


def test_the_commands_defaults_are_the_protocols():
    scenario = Scenario(nodes=3, cycles=2)
    simulation = Simulation(scenario, five_gaussians(900, 1, 0).dealt(3))
    _, expected = simulation.measured_step(), simulation.measured_step()
    last = document("--nodes 3 --cycles 2 --rows-per-node 300")["cycles"][-1]
    assert (last["kl_mean"], last["bytes"]) == (expected.kl_mean, expected.bytes)
    defaults = {option.name: option.default for option in simulate.params}
    assert defaults["view_size"] == scenario.protocol.view_size


def test_the_table_has_a_line_a_cycle_and_the_plot_is_written(tmp_path):
    result = run("--nodes 4 --cycles 3 --dimensions 2 --plot", tmp_path / "run.png")
    assert [line.split()[0] for line in result.stdout.splitlines()[2:6]] == ["cycle", "1", "2", "3"]
    assert (tmp_path / "run.png").read_bytes().startswith(b"\x89PNG")


def test_the_last_line_names_the_cycle_from_which_every_node_stays_converged():
    shares = [cycle["converged"] for cycle in document("--nodes 12 --cycles 14")["cycles"]]
    first = next(n + 1 for n in range(14) if set(shares[n:]) == {1})
    assert run("--nodes 12 --cycles 14").stdout.endswith(f"converged from cycle {first} on.\n")
    assert "Not every node has converged" in run(f"--nodes 12 --cycles {first - 1}").stdout


def test_by_makes_a_node_of_each_value_and_unusable_rows_are_counted(table):
    result = run("--json --by site --columns x,y --weight w --cycles 2", table)
    found = json.loads(result.stdout)
    assert (found["nodes"], found["rows"], len(found["bandwidth"])) == (3, 60, 2)
    assert "left out 2 of 62 rows" in result.stderr


def test_a_wild_reading_leaves_the_figures_finite(tmp_path):
    path = tmp_path / "wild.csv"
    path.write_text("\n".join(map(str, [*range(11), 1e99])))
    [cycle] = document("--nodes 12 --cycles 1 --bandwidth 1", path)["cycles"]
    assert 1e50 < cycle["kl_var"] < float("inf")


def test_each_label_is_a_mixture_of_its_own(table):
    arguments = "--by site --columns x,y -L 8 --cycles 3"
    plain, labelled = (document(arguments + more, table) for more in ("", " --label kind"))
    extra = labelled["cycles"][-1]["bytes_per_node"] - plain["cycles"][-1]["bytes_per_node"]
    assert extra > 2 * 8 * 9  # two messages, each with 8 more compact kernels of two columns


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--nodes 1", "--nodes must be between 2 and 100,000"),
        ("--nodes 1000000000", "--nodes must be between"),
        ("--cycles 0", "--cycles must be between"),
        ("--cycles 5000 --cycle 1", "the round's seconds"),
        ("-L 0", "--message-kernels must be between"),
        ("--loss 1", "--loss must be at least 0 and under 1"),
        ("--loss nan", "--loss must be"),
        ("--duplication -1", "--duplication must be"),
        ("--jitter inf", "--jitter must be"),
        ("--delay 0.5", "none would finish"),
        ("--crash 0.3", "none of the 100 nodes lasts 20 cycles"),
        ("--churn 0.6 --crash 0.5", "together"),
        ("--partition 5 30", "from 1 to 20"),
        ("--radius 0.2", "--topology geometric only"),
        ("--topology geometric --radius 0.01", "cannot reach each other"),
        ("--bandwidth 0", "--bandwidth must be between"),
        ("--bandwidth wide", "not auto, scott, silverman or a number"),
        ("--rows-per-node 1000000000", "the number of rows"),
        ("--nodes 50000 --dimensions 16", "GiB of memory"),
        ("--columns 2", "need a FILE"),
        ("rows.csv --dimensions 2", "only without a FILE"),
        ("rows.csv --by site --nodes 3", "leave out --nodes"),
        ("--plot run.txt", "must end in"),
    ],
)
def test_an_impossible_scenario_is_refused_with_its_cause(arguments, cause):
    result = run(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        (None, "", "No such file"),
        ("x,y\n1,NA\nNA,2\n", "", "no row has a usable number"),
        ("site,x\na,1\na,2\n", "--by site", "has one value"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, text, arguments, cause):
    path = tmp_path / "rows.csv"
    if text:
        path.write_text(text)
    result = run(arguments, path)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_both_ways_reach_the_pooled_estimate_and_gathering_sends_far_less():
    found = document("--mixing both --nodes 8 --rows-per-node 300")
    sent = {way: sum(cycle["bytes"] for cycle in own["cycles"]) for way, own in found.items()}
    assert sent["gather"] < sent["gossip"] / 5
    assert all(own["cycles"][-1]["kl_max"] < 1e-5 for own in found.values())
