"""The address that peers should dial, when the node listens on all of them."""

import socket
from contextlib import suppress
from dataclasses import replace

from dkde_node._daemon.addresses import Address, ip_of


class Advertised:
    """A guess from the host's name, until a connection with a peer shows which address works."""

    def __init__(self, bound: Address, given: Address | None) -> None:
        self.address = replace(given, tls=given.tls or bound.tls) if given else bound
        self._guessed = self.address.is_wildcard
        self._ipv4_only = ":" not in bound.host
        if self._guessed:
            self.address = replace(bound, host="127.0.0.1")
            with suppress(OSError, UnicodeError):
                self.address = replace(bound, host=socket.gethostbyname(socket.gethostname()))

    def reached_at(self, host: str) -> None:
        ip = ip_of(host)
        if self._guessed and ip and not ip.is_loopback and "%" not in host:
            self.address, self._guessed = replace(self.address, host=str(ip)), False

    def reaching(self, peer: str) -> None:
        """Take the address that the route to a peer starts from. No packet is sent."""
        if not self._guessed:
            return
        with suppress(OSError, ValueError):
            address = Address.parse(peer)
            ip = ip_of(address.host)
            if ip is not None and not (ip.version == 6 and self._ipv4_only):
                family = socket.AF_INET6 if ip.version == 6 else socket.AF_INET
                with socket.socket(family, socket.SOCK_DGRAM) as probe:
                    probe.connect((str(ip), address.port))
                    self.reached_at(probe.getsockname()[0])
