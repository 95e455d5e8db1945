"""The proxy, if any, that HTTP_PROXY, HTTPS_PROXY and NO_PROXY choose for a node.

aiohttp's own `trust_env` would send loopback through the proxy, and take passwords from ~/.netrc.
"""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies_environment

from dkde_node._errors import InputError

_PORTS = {"http": 80, "https": 443}


class Proxy(NamedTuple):
    url: str  # it may hold a password
    title: str  # for messages


def proxy_for(node_url: str) -> Proxy | None:
    node, settings = urlsplit(node_url), getproxies_environment()
    text = settings.get(node.scheme, "").strip()
    if not text or _is_direct(node, settings.get("no", "")):
        return None
    url, variable = text if "://" in text else f"http://{text}", f"{node.scheme.upper()}_PROXY"
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _PORTS and (parts.hostname or "").encode("idna") and parts.port != 0:
            return Proxy(url, f"the proxy {parts.netloc.rpartition('@')[2]} of {variable}")
    raise InputError(
        f"{variable} is not an HTTP proxy's address, such as http://proxy:3128; mend it, or add "
        f"{node.hostname} to NO_PROXY"
    )


def _is_direct(node: SplitResult, no_proxy: str) -> bool:
    """urllib's test of NO_PROXY knows no networks, which is how a cluster is usually listed."""
    host, port = (node.hostname or "").rstrip("."), node.port or _PORTS[node.scheme]
    entries = [
        entry.removesuffix(f":{port}").strip("[].")
        for entry in no_proxy.lower().replace(",", " ").split()
    ]
    if "*" in entries:
        return True
    try:
        address = ip_address(host)
    except ValueError:
        domains = ("localhost", *(entry.removeprefix("*.") for entry in entries))
        return any(f".{host}".endswith(f".{domain}") for domain in domains)
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified or any(_holds(e, address) for e in entries)


def _holds(network: str, address: IPv4Address | IPv6Address) -> bool:
    try:
        return address in ip_network(network, strict=False)
    except ValueError:
        return False
