"""Nodes in containers on a private network, which this machine reaches by their addresses."""

import ipaddress
import json
import secrets
import uuid

import pytest

from tests.support.nodes import Rest, wait_for
from tests.support.tools import docker, run

# One worker runs them all, so that each cluster starts once.
ON_THE_ENGINE = [pytest.mark.containers, pytest.mark.xdist_group("containers")]
SECRET_OPTIONS = ["--cluster-key-file=/secrets/cluster.key", "--api-token-file=/secrets/api.token"]


def unique_name():
    return f"dkde-test-{uuid.uuid4().hex[:10]}"


def inspect(name):
    return json.loads(docker("inspect", name))[0]


def log_of(container):
    printed = run("docker", "logs", container)
    return printed.stdout + printed.stderr


class Container(Rest):
    def __init__(self, name, ip, token):
        super().__init__(f"http://{ip}:7420", token)
        self.name, self.ip = name, ip

    def wait_until_serving(self):
        def serving():
            try:
                return self.get("/healthz")
            except OSError:
                if not inspect(self.name)["State"]["Running"]:
                    raise RuntimeError(f"the node exited:\n{log_of(self.name)}") from None
                return False

        wait_for(serving, 120, 0.1)
        return self

    def drop_incoming(self, *matches):
        """Replace the container's own firewall with one that silently drops these packets."""
        rules = "".join(f"{match} drop;" for match in matches)
        table = (
            f"table ip fault {{ chain input {{ type filter hook input priority 0; {rules} }}; }}"
        )
        pid = inspect(self.name)["State"]["Pid"]
        script = f"add table ip fault\ndelete table ip fault\n{table}\n"
        run("nsenter", "--target", pid, "--net", "nft", "--file", "-", input=script)


class Network:
    """No packet leaves it. Its containers share secrets in /secrets, and end with it."""

    def __init__(self, image, folder):
        self.name = unique_name()
        self.token = secrets.token_hex(32)
        self._image, self._folder = image, folder
        self._label = f"--label={self.name}"
        folder.chmod(0o755)
        self.add_secret("cluster.key", secrets.token_hex(32))
        self.add_secret("api.token", self.token)

    def add_secret(self, name, text):
        (self._folder / name).write_text(text)
        (self._folder / name).chmod(0o644)

    def start(self, *arguments, options=(), volume=None):
        """A new container, at an address that no earlier one had."""
        ip = str(next(self._addresses))
        name = f"{self.name}-{ip}"
        if volume is not None:
            made = docker("volume", "create", self._label, f"{self.name}-{volume}")
            options = [*options, f"--volume={made}:/data"]
        docker(
            *("run", "--detach", f"--name={name}", self._label),
            *(f"--network={self.name}", f"--ip={ip}", "--dns=127.0.0.1"),
            *(f"--volume={self._folder}:/secrets:ro", *options, self._image, *arguments),
        )
        return Container(name, ip, self.token)

    def __enter__(self):
        # Fixed addresses need a stated subnet; a first try shows one that is free.
        docker("network", "create", "--internal", self.name)
        subnet = inspect(self.name)["IPAM"]["Config"][0]["Subnet"]
        docker("network", "rm", self.name)
        docker("network", "create", "--internal", f"--subnet={subnet}", self.name)
        self._addresses = ipaddress.ip_network(subnet).hosts()
        next(self._addresses)  # the gateway's
        return self

    def __exit__(self, *_):
        own = f"--filter=label={self.name}"
        if containers := docker("ps", "--all", "--quiet", own).split():
            docker("rm", "--force", "--volumes", *containers)
        if volumes := docker("volume", "ls", "--quiet", own).split():
            docker("volume", "rm", *volumes)
        docker("network", "rm", self.name)
