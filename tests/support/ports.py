"""Loopback ports for a server that must be told its port before it starts, or starts twice."""

import itertools
import os
import socket

# Under 32768, from where the kernel gives ports to outgoing connections and to `--listen HOST:0`.
_FIRST, _PER_WORKER = 20_000, 200
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN = range(_FIRST + _WORKER * _PER_WORKER, _FIRST + (_WORKER + 1) * _PER_WORKER)
_TURNS = itertools.cycle(_OWN)


def free_port():
    """A port that neither the kernel nor another worker hands out while it lies unused."""
    for port in itertools.islice(_TURNS, _PER_WORKER):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise OSError(f"every port from {_OWN[0]} to {_OWN[-1]} is in use")
