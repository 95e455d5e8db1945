"""A user's program sees the same with either version of the client, and of the node."""

import pytest

from tests.compatibility.comparing import TODAY, losses, output_of
from tests.support.nodes import Cluster

pytestmark = [
    pytest.mark.processes,
    pytest.mark.tools,
    pytest.mark.xdist_group("clients of releases"),
]

OF_THE_RUN = {"id", "address", "cluster", "version", "round", "age", "age_s", "uptime_s"}
OF_THE_RUN |= {"imbalance", "converged"}
WORDING = {"detail", "notes", "warnings"}
FITTED = {"tail"}  # rests on fitted constants, which a release may improve
NOT_CLIENTS = {"demo", "serve", "keygen", "simulate", "reproduce"}


def session(program, client, node, folder):
    with Cluster(folder) as cluster:
        asked, peer = (cluster.launch("--min-nodes", 2, env=node) for _ in range(2))
        addresses = asked.wait_until_listening().url, peer.wait_until_listening().address
        seen = output_of(program, client, *addresses, cwd=folder)
        assert asked.process.wait(30) == 0
    return seen


@pytest.fixture(params=["old client, today's node", "today's client, old node"])
def versions(request, old):
    return (old, TODAY) if request.param.startswith("old") else (TODAY, old)


@pytest.fixture(scope="module")
def released_calls(old, tmp_path_factory):
    return session("client_user", old, old, tmp_path_factory.mktemp("calls"))


@pytest.fixture(scope="module")
def released_commands(old, tmp_path_factory):
    return session("command_user", old, old, tmp_path_factory.mktemp("commands"))


def test_every_method_of_the_client(versions, released_calls, tmp_path):
    seen = session("client_user", *versions, tmp_path)
    assert (seen["summary"]["count"], seen["median"]) == (101, pytest.approx(51))
    assert (seen["conflict"], seen["pooled"]) == ("ConflictError", pytest.approx([11]))
    assert losses(released_calls, seen, OF_THE_RUN | WORDING, rel=1e-6) == []


def test_every_client_command(versions, released_commands, tmp_path):
    released = released_commands["seen"]
    tried = {line.split()[0] for line in released}
    assert tried >= set(released_commands["commands"]) - NOT_CLIENTS
    seen = session("command_user", *versions, tmp_path)["seen"]
    assert [line for line in seen if seen[line]["status"]] == ["summary", "define --columns other"]
    assert seen["quantiles 0.5 --column ms --json"]["result"]["values"] == pytest.approx([51])
    assert losses(released, seen, OF_THE_RUN | WORDING | FITTED, rel=1e-6) == []
