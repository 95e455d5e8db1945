"""Addresses in NO_PROXY. The choice alone is asked for, so nothing is dialled."""

import pytest

from dkde_node._client.proxies import proxy_for


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("192.0.2.7", "name,192.0.2.0/24", True),
        ("192.0.2.7", "192.0.2.7:7420", True),
        ("192.0.2.7", "2.7,192.0.2.8,2001:db8::/32", False),
        ("[2001:db8::1]", "2001:db8::/32", True),
        ("[2001:db8::1]", "[2001:db8::1]:7420", True),
        ("a.example.test", "*.example.test", True),
        ("localhost.example.test", "other", False),
        *((host, "other", True) for host in ("127.8.9.1", "[::1]", "[::ffff:127.0.0.1]")),
        *((host, "other", True) for host in ("0.0.0.0", "LocalHost.", "a.localhost")),
    ],
)
def test_a_node_is_matched_by_address_network_or_domain(monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("http_proxy", "proxy.example.test:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (proxy_for(f"http://{host}:7420") is None) == direct
