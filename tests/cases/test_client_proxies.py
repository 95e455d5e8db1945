"""The client and the commands go through the environment's proxy, but never to loopback."""

import base64
import os
import runpy
import socket
import ssl
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from dkde_node import AccessError, Client, InputError, UnreachableError

NAME = "node.example.test"  # only the proxy knows it


class Answering(BaseHTTPRequestHandler):
    """A node with no streams, and a proxy that plays the node at the far end too."""

    def do_GET(self):
        self.server.seen.append((self.path, self.headers))
        self.send_response(200)
        self.send_header("Content-Length", "15")
        self.end_headers()
        self.wfile.write(b'{"streams": []}')

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers))
        self.send_response(200 if self.server.tls else 407)
        self.end_headers()
        if self.server.tls:
            with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
                Answering(inner, self.client_address, self.server)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(monkeypatch):
    """No name is looked up outside: `direct.example.test` is loopback, and others are unknown."""
    look_up = socket.getaddrinfo

    def locally(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost", "direct.example.test"):
            raise socket.gaierror(socket.EAI_NONAME, "unknown name")
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", locally)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Answering) as server:
        server.seen, server.tls, server.address = [], None, f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HTTP_PROXY", server.address)
        monkeypatch.setenv("HTTPS_PROXY", f"http://ann:se%40cret@{server.address}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def streams(url, token=None, **options):
    with Client(url, token, retry_s=0, **options) as client:
        return client.streams()


def test_a_request_goes_through_the_proxy_with_nothing_from_netrc(proxy, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login bob password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert streams(NAME) == []
    ((target, headers),) = proxy.seen
    assert target == f"http://{NAME}:7420/v1/streams"
    assert not [name for name in headers if "authorization" in name.lower()]


def test_a_command_goes_through_it_too(proxy, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["dkde", "streams", "--node", NAME, "--retry", "0"])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module("dkde_node", run_name="__main__")
    assert proxy.seen[0][0] == f"http://{NAME}:7420/v1/streams"


def test_tls_is_tunnelled_and_each_secret_goes_to_its_owner(proxy, tmp_path):
    authority, proxy.tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(NAME).configure_cert(proxy.tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    assert streams(NAME, "token", tls_ca=tmp_path / "ca.pem") == []
    (target, outer), (_, inner) = proxy.seen
    assert target == f"{NAME}:7420"
    assert outer["Proxy-Authorization"] == "Basic " + base64.b64encode(b"ann:se@cret").decode()
    assert inner["Authorization"] == "Bearer token"
    assert outer["Authorization"] is inner["Proxy-Authorization"] is None


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("127.0.0.1", "", True),
        ("localhost", "", True),
        ("direct.example.test", "other, .Example.test", True),
        ("direct.example.test", "other,*", True),
        ("direct.example.test", "ample.test,direct.example.test:1", False),
    ],
)
def test_loopback_and_no_proxy_are_dialled_directly(proxy, monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    streams(f"{host}:{proxy.server_port}")
    assert (proxy.seen[0][0] == "/v1/streams") == direct


def test_a_proxy_that_fails_is_named_without_its_password(proxy, monkeypatch):
    with pytest.raises(AccessError, match=f"{proxy.address} of HTTPS_PROXY.*407") as caught:
        streams(f"https://{NAME}")
    assert "cret" not in "".join(traceback.format_exception(caught.value))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(UnreachableError, match=r"HTTP_PROXY.*NO_PROXY"):
            streams(NAME)
    monkeypatch.setenv("HTTP_PROXY", f"socks5://{proxy.address}")
    with pytest.raises(InputError, match="HTTP_PROXY is not an HTTP proxy"):
        streams(NAME)
