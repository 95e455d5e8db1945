"""Loopback ports for a server that must be told its port before it starts, or starts twice."""

import functools
import itertools
import socket

# Under 32768, from where the kernel gives ports to outgoing connections and to `--listen HOST:0`.
_FIRST, _END, _PER_PROCESS = 20_000, 32_000, 200


@functools.cache
def _own_block():
    """A process claims a block by holding its first port, so that runs side by side never clash."""
    for first in range(_FIRST, _END, _PER_PROCESS):
        try:
            claim = socket.create_server(("127.0.0.1", first))
        except OSError:
            continue
        return claim, itertools.cycle(range(first + 1, first + _PER_PROCESS))
    raise OSError(f"every block of ports from {_FIRST} to {_END} is claimed")


def free_port():
    """A port that neither the kernel nor another worker hands out while it lies unused."""
    _, turns = _own_block()
    for port in itertools.islice(turns, _PER_PROCESS):
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return port
    raise OSError("every port of this process's block is in use")
