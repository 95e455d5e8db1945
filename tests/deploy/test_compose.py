"""docker-compose.yml as a user meets it: the Compose command, and curl on the published port."""

import json
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from tests.deploy.containers import ON_THE_ENGINE, inspect, unique_name
from tests.support.nodes import Answer, Rest, wait_for
from tests.support.pooled import kl_from_pooled
from tests.support.tools import ROOT, docker, require, run, unavailable

pytestmark = ON_THE_ENGINE


class Curl(Rest):
    def request(self, method, path, body=None, headers=None, **parameters):
        options = [f"--url-query={name}={value}" for name, value in parameters.items()]
        options += [f"--header={name}: {value}" for name, value in (headers or {}).items()]
        options += [] if body is None else [f"--json={json.dumps(body)}"]
        options += [f"--oauth2-bearer={self.token}"] if self.token else []
        words = [word for option in options for word in option.split("=", 1)]
        command = ["curl", "-s", "--noproxy", "*", "-X", method, "-w", "%{http_code}", *words]
        printed = run(*command, self.url + path, check=False).stdout
        return Answer(int(printed[-3:]), None, printed[:-3].encode())


class Project:
    def __init__(self, command, image, override):
        self._name = unique_name()
        self._command = [*command, "-p", self._name, "-f", ROOT / "docker-compose.yml"]
        self._command += ["-f", override]
        self._environment = os.environ | {"DKDE_IMAGE": image, "DKDE_PORT": "0"}

    def __call__(self, *arguments):
        return run(*self._command, *arguments, env=self._environment).stdout.strip()

    def containers(self, *labels):
        labels = (f"project={self._name}", *labels)
        filters = [f"--filter=label=com.docker.compose.{label}" for label in labels]
        return docker("ps", "--quiet", *filters).split()

    def published(self, token=None):
        address = docker("port", *self.containers("service=seed"), "7420")
        assert address.startswith("127.0.0.1:")
        return Curl(f"http://{address}", token)

    def token(self):
        return self("exec", "-T", "seed", "cat", "/secrets/api.token")

    def replica(self, number, token):
        (container,) = self.containers("service=node", f"container-number={number}")
        (network,) = inspect(container)["NetworkSettings"]["Networks"].values()
        return Rest(f"http://{network['IPAddress']}:7420", token)

    def sample_rows(self):
        """Each container's, from the file that it loaded."""

        def of(container):
            lines = run("docker", "exec", container, "cat", "/tmp/sample.csv", check=False).stdout
            return lines.split()[1:]

        return [np.array(wait_for(lambda c=c: of(c), 90), float) for c in self.containers()]

    def wait_until_serving(self, rows, nodes):
        seed = self.published()

        def follows():
            summary = seed.query()
            assert (summary["scope"], summary["nodes"]) == ("cluster", nodes), summary
            assert summary["count"] == pytest.approx(len(rows), rel=0.002)
            assert kl_from_pooled(seed, rows, 2.0) < 1e-3
            return True

        wait_for(follows, 120, 0.25)


def compose_command(legacy):
    installed = (shutil.which("docker-compose", path=folder) for folder in os.get_exec_path())
    for command in [["docker", "compose"], *([path] for path in installed if path)]:
        version = run(*command, "version", "--short", check=False)
        if version.returncode == 0 and version.stdout.startswith("1.") == legacy:
            return command
    return unavailable(f"Compose {'1' if legacy else '2 or later'} is not installed")


@contextmanager
def compose_project(image, folder, legacy=False, **environment):
    require("curl")
    # While the seed is down, its name is not to be looked up outside the project.
    added = {"dns": ["127.0.0.1"], "environment": environment}
    override = folder / "override.yml"
    override.write_text(json.dumps({"services": {"seed": added, "node": added}}))
    project = Project(compose_command(legacy), image, override)
    try:
        yield project
    finally:
        project("down", "--volumes")


@pytest.fixture(scope="module")
def compose(image, tmp_path_factory):
    with compose_project(image, tmp_path_factory.mktemp("compose")) as project:
        project("up", "-d")
        project.wait_until_serving(np.concatenate(project.sample_rows()), nodes=5)
        yield project


def test_reading_is_open_and_writing_needs_the_generated_token(compose):
    path, body = "/v1/streams/other/samples", {"samples": [1, 2]}
    assert compose.published().query("/quantiles", q=0.5)["values"][0] > 0
    assert compose.published().request("POST", path, body).status == 401
    assert compose.published(compose.token()).ok("POST", path, body)["durable"]


def test_only_the_services_names_are_answered(compose):
    def status(host):
        return compose.published().request("GET", "/v1/node", headers={"Host": host}).status

    hosts = ["localhost:7420", "seed:7420", "node:7420", "rebound.example:7420"]
    assert list(map(status, hosts)) == [200, 200, 200, 403]


def test_the_secrets_are_private_and_never_logged(compose):
    script = "cd /secrets; stat -c '%n %a' *; cat *"
    *modes, token, key = compose("exec", "-T", "seed", "sh", "-c", script).splitlines()
    assert modes == ["api.token 600", "cluster.key 600"]
    assert token != key
    logs = compose("logs")
    assert logs.count("is listening on") >= 5
    assert token not in logs
    assert key not in logs


def test_density_and_node_count_follow_the_scale_from_five_to_ten_to_three(compose):
    for nodes in (5, 10, 3):
        compose("up", "-d", "--scale", f"node={nodes - 1}")
        samples = compose.sample_rows()
        assert len({rows.mean() for rows in samples}) == nodes
        compose.wait_until_serving(np.concatenate(samples), nodes)


@pytest.mark.parametrize("legacy", [False, True], ids=["compose", "compose-1"])
def test_each_node_keeps_its_identity_and_rows(image, tmp_path, legacy):
    up = ["up", "-d", "--scale", "node=2"]
    with compose_project(image, tmp_path, legacy, DKDE_CYCLE="0.1") as compose:
        compose(*up)
        rows = np.concatenate(compose.sample_rows())
        compose.wait_until_serving(rows, nodes=3)
        token = compose.token()

        def nodes():
            return [compose.published(token), compose.replica(1, token), compose.replica(2, token)]

        def holdings():
            return [(n.get("/v1/node")["id"], n.query(scope="local")["count"]) for n in nodes()]

        for number, node in enumerate(nodes(), 1):
            pushed = np.linspace(120, 140, 100 * number)
            node.push(pushed)
            rows = np.concatenate([rows, pushed])
        before = holdings()

        for steps in ([["restart"]], [[*up, "--force-recreate"]], [["down"], up]):
            for step in steps:
                compose(*step)
            assert wait_for(holdings, 90, 0.25) == before, steps
        compose.wait_until_serving(rows, nodes=3)
