"""Start nodes as child processes on free loopback ports, and stop them again."""

import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dkde_node._errors import DkdeError

_STOP_S = 10
_BUDGET_PER_EXCHANGE_S = 0.04


@dataclass(frozen=True)
class Child:
    process: subprocess.Popen[bytes]
    log: Path

    def url(self) -> str:
        """Waits until the node is listening."""
        while not (found := re.search(r"listening on (\S+) ", self.log.read_text())):
            if self.process.poll() is not None:
                raise DkdeError(f"a node failed to start:\n{self.log.read_text()}")
            time.sleep(0.05)
        return found[1]


@dataclass(frozen=True)
class LocalCluster:
    name: str
    urls: list[str]
    children: list[Child]

    def wait(self) -> None:
        for child in self.children:
            child.process.wait()


def affordable_cycle_s(nodes: int) -> float:
    """The default pace, or a slower one where the nodes would otherwise fill the processors."""
    return max(0.25, _BUDGET_PER_EXCHANGE_S * nodes / (os.cpu_count() or 1))


@contextmanager
def local_cluster(
    nodes: int,
    cycle_s: float,
    first_port: int,
    environment: dict[str, str],
    names: Sequence[str] = (),
) -> Iterator[LocalCluster]:
    """A cluster of its own name, so that it mixes with none that takes over its ports."""
    name = f"demo-{secrets.token_hex(2)}"
    serve = [sys.executable, "-m", "dkde_node", "serve"]
    serve += ["--cluster", name, "--cycle", str(cycle_s)]
    children: list[Child] = []
    with ExitStack() as running:
        folder = Path(running.enter_context(TemporaryDirectory(prefix="dkde-demo-")))
        running.callback(_stop, children)
        for number in range(nodes):
            own = ["--listen", f"127.0.0.1:{0 if children else first_port}"]
            own += ["--seed", children[0].url()] if children else []
            own += ["--name", names[number]] if names else []
            path = folder / f"{number}.log"
            with path.open("wb") as log:
                process = subprocess.Popen(serve + own, stdout=log, stderr=log, env=environment)
            children.append(Child(process, path))
        yield LocalCluster(name, [child.url() for child in children], children)


def _stop(children: list[Child]) -> None:
    for child in children:
        child.process.terminate()
    for child in children:
        try:
            child.process.wait(_STOP_S)
        except subprocess.TimeoutExpired:
            child.process.kill()
