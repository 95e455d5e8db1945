"""The image's health check: ask the node in this container for /healthz.

A flag, the environment or a file may have set the node's address and TLS, so the kernel is asked
where it listens. Nothing of the package is imported: this runs every few seconds.
"""

import socket
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_LISTENING = "0A"
_TIMEOUT_S = 2


def listeners() -> Iterator[tuple[str, int]]:
    """Those of this container's processes only: its network may be the host's."""
    own = set()
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            own.add(str(descriptor.readlink()))
    for table in Path("/proc/net").glob("tcp*"):
        for row in table.read_text().splitlines()[1:]:
            _, local, _, state, _, _, _, _, _, inode, *_ = row.split()
            if state == _LISTENING and f"socket:[{inode}]" in own:
                host, port = local.split(":")
                yield _address(host), int(port, 16)


def _address(digits: str) -> str:
    """The kernel prints 32-bit words in the machine's byte order. A wildcard dials loopback."""
    words = [int(digits[at : at + 8], 16) for at in range(0, len(digits), 8)]
    family = socket.AF_INET if len(words) == 1 else socket.AF_INET6
    return socket.inet_ntop(family, struct.pack(f"={len(words)}I", *words))


def is_healthy(address: tuple[str, int], tls: bool) -> bool:
    with suppress(OSError), socket.create_connection(address, _TIMEOUT_S) as plain:
        connection = _secured(plain) if tls else plain
        connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        return connection.recv(64).split()[1:2] == [b"200"]
    return False


def _secured(plain: socket.socket) -> socket.socket:
    import ssl

    # The socket is known to be this container's own, and no secret is sent.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(plain)


if not any(is_healthy(address, tls) for address in listeners() for tls in (False, True)):
    sys.exit("no node in this container answers /healthz")
