"""A Debian machine under a real systemd, in a container that has no network but its own."""

import ctypes
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.deploy.containers import inspect, unique_name
from tests.support.nodes import wait_for
from tests.support.tools import docker, run

# These tests mostly wait, so their worker runs beside that of the other containers.
ON_A_MACHINE = [pytest.mark.containers, pytest.mark.xdist_group("machines")]

# Enough for systemd's sandboxes and for runc. The host's devices and settings stay out of reach.
_RIGHTS = [
    *(f"--cap-add={name}" for name in ("NET_ADMIN", "SYS_ADMIN", "SYS_PTRACE")),
    *("--security-opt=seccomp=unconfined", "--security-opt=apparmor=unconfined"),
]
_NETWORK_NAMESPACE = 0x40000000


class Machine:
    def __init__(self, image, *volumes):
        self._name = unique_name()
        self._options = [*(f"--volume={volume}" for volume in volumes), image]

    def run(self, *command, **options):
        return run("docker", "exec", "--interactive", self._name, *command, **options)

    def shell(self, script, input=""):
        return self.run("sh", "-ec", script, input=input).stdout.strip()

    @contextmanager
    def network(self):
        """Meanwhile this thread, and the threads that it starts, dial from inside the machine."""
        pid = inspect(self._name)["State"]["Pid"]
        with (
            Path("/proc/thread-self/ns/net").open() as outside,
            Path(f"/proc/{pid}/ns/net").open() as inside,
        ):
            _enter(inside)
            try:
                yield
            finally:
                _enter(outside)

    def __enter__(self):
        docker(
            *("run", "--detach", f"--name={self._name}", "--hostname=machine", "--network=none"),
            *("--cgroupns=private", "--tmpfs=/run:exec", *_RIGHTS, *self._options),
        )
        try:
            wait_for(lambda: self.shell("systemctl is-active dbus || true") == "active", 180, 0.5)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        docker("rm", "--force", "--volumes", self._name)


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _NETWORK_NAMESPACE):
        raise OSError(ctypes.get_errno(), f"cannot enter {namespace.name}")
