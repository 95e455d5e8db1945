import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import trustme

from dkde_node._cli.main import main
from tests.support.commands import Commands
from tests.support.nodes import settled, wait_for
from tests.support.tools import ROOT

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("operating")]

CLIENT_COMMANDS = sorted(
    set(main.list_commands(None)) - {"demo", "serve", "keygen", "simulate", "reproduce"}
)
ARGUMENTS = {"join": ["127.0.0.1:7421"], "delete": ["x"], "define": ["--columns", "x"]}
ARGUMENTS |= {name: ["1"] for name in ("cdf", "pdf", "score", "classify")}


@pytest.fixture
def nobody():
    """Commands aimed at a port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield Commands(SimpleNamespace(url=f"http://127.0.0.1:{held.getsockname()[1]}"))


@pytest.mark.parametrize("name", CLIENT_COMMANDS)
def test_a_node_that_is_down_is_named(nobody, name):
    message = nobody.refusal(name, *ARGUMENTS.get(name, ()), "--retry", 0, input="1\n")
    assert f"no node answers at {nobody.node.url}" in message


@pytest.mark.parametrize("name", CLIENT_COMMANDS)
def test_each_command_has_examples_the_shared_options_and_a_place_in_the_manual(nobody, name):
    text = nobody(name, "--help").stdout
    assert f"dkde {name}" in text.partition("Example")[2]
    assert all(flag in text for flag in ("--node", "--stream", "--api-token-file", "--json"))
    assert f"`dkde {name}" in (ROOT / "docs/commands.md").read_text()


def test_help_loads_no_heavy_library_and_a_query_only_what_it_needs(cli):
    cli.fill([1, 2, 3])

    def loaded(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "dkde_node", *arguments]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        names = {line.rpartition("|")[2].strip() for line in lines.splitlines()}
        return names & {"numpy", "aiohttp", "scipy", "rich", "matplotlib", "pandas"}

    assert loaded("--help") == set()
    asking = ["quantiles", "--node", cli.node.url, "--stream", cli.stream]
    assert loaded(*asking) == {"numpy", "aiohttp"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["status", "--node", "ftp://x"], "not a node's address"),
        (["status", "--api-token-file", "absent"], "does not exist"),
        (["summary", "--stream", "a/b"], "not a stream name"),
        (["quantiles", "99"], "from 0 to 1"),
        (["pdf", "--jsn"], "--json"),
        (["cdf", "ten"], "not a number"),
        (["summary", "--given", "b"], "COLUMN=VALUE"),
        (["define", "--columns", "a", "--log", "b"], "not among the columns"),
        (["define", "--columns", "a", "--lower", "a=2", "--upper", "a=1"], "below `upper`"),
        (["define", "--columns", "a", "--window", "soon"], "not a duration"),
        (["delete"], "name the stream"),
        (["export", "--snapshot", "x.json", "--kernels", "3"], "takes only --scope"),
        (["plot", "-o", "x.txt"], ".png"),
    ],
)
def test_wrong_usage_exits_2_with_the_cause(nobody, arguments, cause):
    assert cause in nobody.refusal(*arguments, exits=2)


def test_define_sets_a_definition_and_then_changes_only_what_is_given(cli):
    assert "give its --columns" in cli.refusal("define", "--window", "5m", exits=2)
    kinds = ["--log", "rtt", "--lower", "a=b=0", "--upper", "a=b=1", "--period", "heading=360"]
    shown = cli("define", "--columns", "rtt,a=b,heading", *kinds, "--window", "5m").stdout
    assert "rtt (log), a=b (from 0 up to 1), heading (period 360)" in shown
    cli("define", "--bandwidth", "1,2,3", "--upper", "a=b=2")
    assert cli.rest()["definition"] == {
        "columns": [
            {"name": "rtt", "scale": "log"},
            {"name": "a=b", "lower": 0, "upper": 2},
            {"name": "heading", "period": 360},
        ],
        "bandwidth": [1, 2, 3],
        "window_s": 300,
    }
    assert cli.json("define", "--window", "0")["window_s"] is None


def test_streams_baseline_and_delete(cli):
    cli.fill([1, 2, 3])
    assert cli.json("baseline")["count"] == 3
    [listed] = [s for s in cli.json("streams")["streams"] if s["name"] == cli.stream]
    assert (listed["local_count"], listed["has_baseline"]) == (3, True)
    assert cli.stream in cli("streams").stdout
    cli("baseline", "--drop")
    assert "no baseline" in cli.refusal("summary", "--scope", "baseline")
    assert cli.json("delete", cli.stream) == {"name": cli.stream, "dropped": 3}


@pytest.mark.slow
def test_join_leave_and_what_is_said_of_local_and_stale_answers(cluster):
    first, second = cluster.launch("--min-nodes", 2), cluster.launch()
    cli = Commands(first.wait_until_listening())
    cli.fill([1, 2, 3])
    assert "one node's own data, not the cluster's" in cli("quantiles").stderr
    assert cli("quantiles", "--scope", "local").stderr == ""
    assert "knows no peers" in cli("peers").stderr

    assert "Joined" in cli("join", second.wait_until_listening().address).stdout
    assert second.address in cli("peers").stdout
    settled([first, second], 3, cli.stream)
    wait_for(lambda: cli("quantiles").stderr == "", every_s=0.3)
    assert "2 nodes" in cli("status").stdout

    cli("leave", "--node", second.url)
    assert second.process.wait(20) == 0
    wait_for(lambda: first.get("/v1/node")["estimate"]["age_s"] > 6, every_s=0.2)
    assert "is stale" in cli("quantiles", "--json").stderr
    assert "--min-nodes asks for" in cli("status").stdout
    assert "keeps trying" in cli.refusal("join", second.address)


def test_a_token_and_tls(cluster, tmp_path):
    authority, token = trustme.CA(), tmp_path / "token"
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pem := tmp_path / "node.pem"
    )
    token.write_text("# rotated in spring\r\n" + "s" * 32 + "\r\n")
    secured = ["--tls-ca", ca, "--api-token-file", token]
    cli = Commands(cluster.start("--tls-cert", pem, "--tls-key", pem, *secured))
    assert "--tls-ca" in cli.refusal("status")
    assert "--api-token-file" in cli.refusal("status", "--tls-ca", ca)
    assert cli.json("status", *secured, "--node", cli.node.address)["cluster"] == cluster.name
