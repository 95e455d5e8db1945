import socket

import pytest
from click.testing import CliRunner

from dkde_node._cli.main import main
from dkde_node._daemon.addresses import Address
from tests.support.nodes import dkde


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Runs `dkde serve` up to the point of serving, and gives its settings or its complaint."""

    def run(*arguments, config=None, **env):
        seen = []
        monkeypatch.setattr("dkde_node._daemon.serving.serve", seen.append)
        monkeypatch.setattr("dkde_node._daemon.journal.log_to_stderr", lambda level: None)
        monkeypatch.setattr("signal.signal", lambda number, handler: None)
        if config is not None:
            (tmp_path / "node.toml").write_text(config, encoding="utf-8")
            arguments += ("--config", str(tmp_path / "node.toml"))
        result = CliRunner().invoke(main, ["serve", *arguments], env=env, catch_exceptions=False)
        assert result.exit_code == (0 if seen else 2), result.output
        return seen[0] if seen else result.stderr

    return run


def test_the_defaults_are_the_protocols_own(serve):
    from dkde_node._daemon.settings import Settings

    assert serve() == Settings(Address("127.0.0.1", 7420))


def test_a_flag_beats_the_environment_which_beats_the_file(serve):
    config = "cycle = 1\nround-cycles = 5\nmin_nodes = 3\nneighbours-only = true"
    found = serve("--cycle", "3", config=config, DKDE_CYCLE="2", DKDE_ROUND_CYCLES="7").protocol
    assert (found.cycle_s, found.round_cycles, found.min_nodes) == (3, 7, 3)
    assert found.neighbours_only


def test_seeds_read_alike_from_everywhere(serve):
    expected = (Address("a", 1), Address("::1", 2, tls=True))
    assert serve("--seed", "http://A:1/", "--seed", "https://[::1]:2").seeds == expected
    assert serve(DKDE_SEED="a:1, https://[::1]:2").seeds == expected
    assert serve(config='seed = ["a:1", "https://[::1]:2"]').seeds == expected
    assert serve(config='seed = "a:1"').seeds == expected[:1]


def test_the_file_defines_streams_and_names_paths_beside_itself(serve, tmp_path):
    (tmp_path / "rows.csv").touch()
    found = serve(
        config='\ufeffload = "rows.csv"\ncolumns = ["a,b", "c"]\nmetrics-quantiles = [0.5, 1]\n'
        '[streams."api.ms"]\ncolumns = [{name = "ms", scale = "log"}]\nwindow_s = 60'
    )
    assert (found.load, found.reading.columns) == (tmp_path / "rows.csv", ("a,b", "c"))
    assert found.metrics_quantiles == (0.5, 1)
    assert found.definitions["api.ms"].window_s == 60


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--listen", "7420"], "not HOST:PORT"),
        (["--listen", "127.0.0.1:99999"], "between 1 and 65535"),
        (["--advertise", "0.0.0.0:7420"], "wildcard"),
        (["--seed", "[::]:7420"], "wildcard"),
        (["--listen", "0.0.0.0:7420"], "--cluster-key-file and --api-token-file"),
        (["--listen", "[::]:7420", "--api-token-file", __file__], "needs --cluster-key-file ("),
        (["--statsd", "0.0.0.0:8125"], "--insecure"),
        (["--statsd-label", "route,version"], "use --statsd-tags route,version"),
        (["--statsd-label", "a", "--statsd-label", "b"], "use --statsd-tags a,b"),
        (["--statsd-tags", "route"], "needs --statsd"),
        (["--statsd", "127.0.0.1:0", "--statsd-tags", "a,b,a"], "names 'a' twice"),
        (["--statsd", "127.0.0.1:0", "--statsd-tags", "env:prod"], "names without values"),
        (["--statsd-history", "nan"], "--statsd-history is 0, or"),
        (["--statsd-history", "-1"], "--statsd-history is 0, or"),
        (["--statsd-history", "60", "--statsd-window", "300"], "shorter than --statsd-window"),
        (["-L", "0"], "--message-kernels"),
        (["--cycle", "nan"], "--cycle"),
        (["--round-interval", "1"], "--round-interval must be between 5"),
        (["--metrics-quantiles", "99"], "between 0 and 1"),
        (["--metrics-thresholds", "500,nan"], "--metrics-thresholds takes up to 20 numbers"),
        (["--metrics-windows", "0"], "--metrics-windows takes up to 8 numbers between 1 and"),
        (["--metrics-windows", "300,1h"], "without units, not '300,1h'"),
        (["--stream", "a/b"], "not a stream name"),
        (["--columns", "a"], "add --load"),
        (["--load", "absent.csv"], "does not exist"),
        (["--tls-key", __file__], "--tls-cert"),
    ],
)
def test_a_bad_option_is_named(serve, arguments, cause):
    assert cause in serve(*arguments)


@pytest.mark.parametrize(
    ("arguments", "window_s", "history_s"),
    [
        ([], 300, 86_400),
        (["--statsd-history", "0"], 300, None),
        (["--statsd-history", "60"], 60, 60),
        (["--statsd-window", "0"], None, None),
        (["--statsd-window", "0", "--statsd-history", "600"], None, 600),
        (["--statsd-window", "604800"], 604_800, 604_800),
    ],
)
def test_statsds_window_and_history_suit_each_other(serve, arguments, window_s, history_s):
    assert serve(*arguments).statsd_terms == (window_s, history_s)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("cycle = ", "line 1|end of document"),
        ("seeds = ['a:1']", "is it 'seed'"),
        ("cycle = 'fast'", "--cycle"),
        ("view-size = 2.5", "--view-size"),
        ("[streams.a]\ncolumns = ['x']", "Columns are written as"),
        ("streams = 3", "write each stream as a table"),
    ],
)
def test_a_bad_file_is_explained(serve, config, cause):
    complaint = serve(config=config)
    assert any(words in complaint for words in cause.split("|"))


@pytest.mark.processes
def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = dkde("serve", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert (result.returncode, "Address already in use" in result.stderr) == (1, True)
