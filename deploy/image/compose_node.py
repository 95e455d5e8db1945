"""Start a node of docker-compose.yml: give it secrets, a data directory and sample rows."""

import os
import random
import re
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_SECRETS = Path("/secrets")
_SAMPLE = Path("/tmp/sample.csv")


def replica_name() -> str:
    """Such as node-3, the one thing about a replica that outlives its container.

    Compose gives all replicas the same volumes and environment. Only the container's name holds
    the number, and Docker's DNS tells it; /etc/hosts, which would answer first, does not.
    """
    address = socket.gethostbyname(socket.gethostname())
    found = subprocess.run(
        ["getent", "-s", "dns", "hosts", address], capture_output=True, text=True
    )
    match = re.search(r"[-_]([a-z0-9]+)[-_]([0-9]+)\.", found.stdout)
    if match is None:
        sys.exit(
            "this container is not named PROJECT-SERVICE-NUMBER, so it has no data directory; "
            "start it with `docker compose up`, and run commands with `docker compose exec`"
        )
    return f"{match[1]}-{match[2]}"


def ensure_secret(path: Path) -> None:
    """Of nodes that start together, the first to link its file wins, and none sees half of it."""
    if path.exists():
        return
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_hex(32), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            path.hardlink_to(draft.name)


def sample_rows(name: str) -> str:
    """A server's latencies: its own typical value and row count, the same at every start."""
    rng = random.Random(name)
    typical_ms, rows = rng.uniform(20, 100), rng.randrange(500, 1500)
    latencies = (typical_ms * rng.lognormvariate(0, 0.15) for _ in range(rows))
    return "latency_ms\n" + "".join(f"{latency:.2f}\n" for latency in latencies)


name = replica_name()
ensure_secret(_SECRETS / "cluster.key")
ensure_secret(_SECRETS / "api.token")
_SAMPLE.write_text(sample_rows(name))
os.execvp("dkde", ["dkde", "serve", "--data-dir", f"/data/{name}", *sys.argv[1:]])
