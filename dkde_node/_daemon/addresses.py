"""`HOST:PORT`, as users write it and as peers dial it."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass

from dkde_node import _limits as limits
from dkde_node._errors import InputError

_SHAPE = re.compile(
    r"(?P<scheme>https?://)?(?:(?P<name>[A-Za-z0-9._-]+)|\[(?P<ipv6>[0-9A-Fa-f:.]+)\])"
    r":(?P<port>[0-9]{1,5})/?"
)


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    tls: bool = False

    @classmethod
    def parse(cls, text: str, *, to_listen: bool = False) -> Address:
        """Only an address to listen on may be a wildcard, or have port 0."""
        match = _SHAPE.fullmatch(text.strip()) if len(text) <= limits.MAX_ADDRESS_CHARS else None
        if match is None or (match["ipv6"] and ip_of(match["ipv6"]) is None):
            raise InputError(
                f"{text[:100]!r} is not HOST:PORT, such as 10.0.0.5:7420, node1:7420 or [::1]:7420"
            )
        host = (match["name"] or match["ipv6"]).lower()
        address = cls(host, int(match["port"]), match["scheme"] == "https://")
        if not (0 if to_listen else 1) <= address.port <= 65535:
            raise InputError(f"the port of {text!r} is not between 1 and 65535")
        if address.is_wildcard and not to_listen:
            raise InputError(f"{text!r} is a wildcard, which no peer can dial; name one address")
        return address

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https://' if self.tls else ''}{host}:{self.port}"

    @property
    def is_wildcard(self) -> bool:
        ip = ip_of(self.host)
        return ip is not None and ip.is_unspecified

    @property
    def is_loopback(self) -> bool:
        ip = ip_of(self.host)
        return self.host == "localhost" if ip is None else ip.is_loopback


def url_of(address: str) -> str:
    return address if address.startswith("https://") else f"http://{address}"


def ip_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name."""
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip
