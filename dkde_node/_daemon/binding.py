"""Sockets on every address of a name, so that it does not matter which one a sender picks."""

import errno
import logging
import socket
from contextlib import ExitStack
from typing import Any

from dkde_node._daemon.addresses import Address

_log = logging.getLogger(__name__)

_BACKLOG = 1024
_TRIES_FOR_A_FREE_PORT = 10
# The machine lacks the address: `localhost` often names ::1 where IPv6 is turned off.
_ABSENT = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)

_Place = tuple[socket.AddressFamily, tuple[Any, ...]]


def bind_all(address: Address, kind: socket.SocketKind) -> list[socket.socket]:
    """At least one socket, all on the same port. Stream sockets are listening."""
    try:
        found = socket.getaddrinfo(address.host, address.port, type=kind)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "that is no valid host name") from None
    places: list[_Place] = list(dict.fromkeys((family, at) for family, *_, at in found))
    # A port that is free on the first address may be taken on the next.
    for _ in range(_TRIES_FOR_A_FREE_PORT - 1 if address.port == 0 else 0):
        try:
            return _bind_each(address, places, kind)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    return _bind_each(address, places, kind)


def _bind_each(
    address: Address, places: list[_Place], kind: socket.SocketKind
) -> list[socket.socket]:
    sockets: list[socket.socket] = []
    absent: dict[str, OSError] = {}
    port = address.port
    with ExitStack() as on_failure:
        for family, (host, _, *scope) in places:
            try:
                bound = _bind(family, kind, (host, port, *scope))
            except OSError as error:
                if error.errno not in _ABSENT:
                    raise
                absent[host] = error
            else:
                sockets.append(on_failure.enter_context(bound))
                port = bound.getsockname()[1]
        if not sockets:
            raise next(iter(absent.values()))
        on_failure.pop_all()
    for host in absent:
        _log.warning("%s also stands for %s, which this machine does not have", address.host, host)
    return sockets


def _bind(
    family: socket.AddressFamily, kind: socket.SocketKind, at: tuple[Any, ...]
) -> socket.socket:
    with ExitStack() as on_failure:
        bound = on_failure.enter_context(socket.socket(family, kind))
        if family == socket.AF_INET6:
            bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)  # [::] takes IPv4 too
        if kind == socket.SOCK_STREAM:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        bound.bind(at)
        if kind == socket.SOCK_STREAM:
            bound.listen(_BACKLOG)
        on_failure.pop_all()
    return bound
