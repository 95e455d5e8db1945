"""More idle connections than the node has files: it closes them, and all else goes on."""

import http.client
import json
import resource
import select
import socket
import ssl
from contextlib import ExitStack, closing, suppress

import pytest
import trustme

from tests.support.nodes import wait_for

pytestmark = pytest.mark.processes

FLOOD = 1100
PROMPTLY_S = 20  # idle connections time out by themselves only after a minute
PACE = ("--cycle", 0.25, "--round-cycles", 10)  # calls may take longer than at the usual pace
POST = b"POST /v1/streams/slow/samples HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\n"
OPENINGS = {
    "nothing": b"",
    "half of the headers": POST,
    "half of a body": POST + b"Content-Length: 100\r\n\r\n1\n",
    "a whole request": b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
}


def under_limit(soft, hard):
    """The options with which `cluster` starts a node under this limit of open files."""
    program = (
        f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, ({soft}, {hard}));"
        "import runpy; runpy.run_module('dkde_node', run_name='__main__')"
    )
    return {"python": ("-c", program)}


@pytest.fixture(autouse=True)
def files_for_the_flood():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * FLOOD), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def flood(stack, node, opening, count=FLOOD):
    sockets = []
    for _ in range(count):
        sockets.append(stack.enter_context(socket.create_connection(("127.0.0.1", node.port), 10)))
        sockets[-1].sendall(opening)
    return sockets


def ask(connection, method, path, body=None):
    connection.request(method, path, body and json.dumps(body))
    return json.loads(connection.getresponse().read())


def promptly(node, method, path, body=None):
    """On a new connection, which queues behind the flood."""
    kind = http.client.HTTPSConnection if node.tls else http.client.HTTPConnection
    options = {"context": node.tls} if node.tls else {}
    with closing(kind(node.address, timeout=PROMPTLY_S, **options)) as connection:
        return ask(connection, method, path, body)


def closed_by_node(sockets):
    poll = select.poll()
    for one in sockets:
        poll.register(one, select.POLLRDHUP)
    return len(poll.poll(0))


def extent(node):
    summary = node.query()
    return summary["nodes"], summary["min"], summary["max"]


@pytest.mark.slow
def test_a_flooded_node_commits_answers_and_is_joined(cluster, tmp_path):
    node = cluster.start("--data-dir", tmp_path, *PACE, **under_limit(1024, 1024))
    for opening in OPENINGS.values():
        with ExitStack() as stack:
            sockets = flood(stack, node, opening)
            assert promptly(node, "POST", "/v1/streams/default/samples", {"samples": [1]})[
                "durable"
            ]
            wait_for(lambda sockets=sockets: closed_by_node(sockets) >= FLOOD - 768, PROMPTLY_S)
            assert closed_by_node(sockets[:100]) == 100
            assert closed_by_node(sockets[-100:]) == 0
    with ExitStack() as stack:
        flood(stack, node, b"")
        assert "768 connections are open" in str(promptly(node, "GET", "/v1/node")["warnings"])
        peer = cluster.start(*PACE, seed=node)
        peer.push([2, 3])
        for each in (node, peer):  # holds the other's rows
            wait_for(lambda each=each: extent(each) == (2, [1], [3]), 60)
    assert node.query(scope="local")["count"] == len(OPENINGS)
    assert node.request("GET", "/v1/streams/slow").status == 404
    assert node.stop() == 0


def test_unfinished_tls_handshakes_give_way_too(cluster, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    node = cluster.start("--tls-cert", tmp_path / "pem", tls=trusting, **under_limit(256, 256))
    hello = ssl.MemoryBIO()
    with suppress(ssl.SSLWantReadError):
        trusting.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="127.0.0.1").do_handshake()
    with ExitStack() as stack:
        for opening in (b"", hello.read()):
            flood(stack, node, opening, 300)
            assert promptly(node, "GET", "/healthz") == {"status": "ok"}
        assert node.stop() == 0


def test_a_slow_upload_and_a_connection_in_use_outlast_the_idle_ones(cluster):
    node = cluster.start(**under_limit(256, 256))
    with ExitStack() as stack:
        (upload,) = flood(stack, node, POST + b"Content-Length: 4\r\n\r\n1\n", 1)
        in_use = stack.enter_context(closing(http.client.HTTPConnection(node.address, timeout=20)))
        for _ in range(8):
            assert ask(in_use, "GET", "/healthz") == {"status": "ok"}
            flood(stack, node, b"", 50)
            assert promptly(node, "GET", "/healthz") == {"status": "ok"}
        upload.sendall(b"2\n")
        assert upload.recv(100).startswith(b"HTTP/1.1 200")


def test_a_low_soft_limit_of_files_is_raised_so_that_nothing_need_be_closed(cluster):
    node = cluster.start(**under_limit(256, 1024))
    with ExitStack() as stack:
        sockets = flood(stack, node, b"", 400)
        assert promptly(node, "GET", "/v1/node")["warnings"] == []
        assert closed_by_node(sockets) == 0
