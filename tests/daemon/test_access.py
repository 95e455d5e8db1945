"""Who may call REST: the token, other sites' pages, and TLS."""

import socket
import ssl

import pytest
import trustme

from dkde_node._api.routes import ROUTES
from tests.support.nodes import Rest, dkde, settled, wait_for

pytestmark = pytest.mark.processes

TOKEN = "a-token-that-nobody-can-guess"


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\r\n")
    return tmp_path / "token"


def refused_routes(stranger):
    return {
        route.name
        for route in ROUTES
        if stranger.request(route.method, route.path.format(stream="s")).status == 401
    }


def test_only_the_probes_answer_without_the_token(cluster, token_file):
    node = cluster.start("--api-token-file", token_file, token=TOKEN)
    for token in (None, "wrong", TOKEN[:-1], "é"):
        everything = {route.name for route in ROUTES}
        assert everything - refused_routes(Rest(node.url, token)) == {"health", "readiness"}
    answer = Rest(node.url).request("GET", "/v1/node")
    assert (answer.headers["WWW-Authenticate"], "missing" in answer.detail) == ("Bearer", True)
    assert node.push([1])["accepted"] == 1


def test_public_read_opens_the_queries_and_nothing_that_changes_the_node(cluster, token_file):
    node = cluster.start("--api-token-file", token_file, "--public-read")
    changing = {"join", "leave", "define", "delete", "samples", "freeze", "thaw"}
    changing |= {"otlp_metrics", "otlp_traces", "sync", "retire"}
    assert refused_routes(node) == changing | {"audit"}  # which shows what a site holds back


def test_a_token_rotates_while_the_node_runs_and_never_reaches_the_log(cluster, token_file):
    node = cluster.start("--api-token-file", token_file, "--log-level", "debug", token=TOKEN)
    token_file.write_text("")
    wait_for(lambda: "stay in use" in node.warnings)
    token_file.write_text(f"new-{TOKEN}\n")
    wait_for(lambda: node.request("GET", "/v1/node").status == 401)
    assert Rest(node.url, f"new-{TOKEN}").warnings == ""

    with socket.create_connection(("127.0.0.1", node.port)) as raw:
        raw.sendall(f"GET / HTTP/1.1\r\nAuthorization : Bearer new-{TOKEN}\x00\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)
    assert node.stop() == 0
    assert TOKEN not in node.log


def test_keygen_prints_a_new_secret_each_time():
    first, second = (dkde("keygen").stdout.strip() for _ in range(2))
    assert (len(first), first != second) == (64, True)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "rebound.example:7420"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
    ],
)
def test_a_page_of_another_origin_can_neither_write_nor_read(node, headers):
    sent = headers | {"Content-Type": "text/plain"}
    for method, path in [
        ("POST", "/v1/streams/s/samples"),
        ("POST", "/v1/leave"),
        ("GET", "/metrics"),
    ]:
        answer = node.request(method, path, b'{"samples": [1]}', sent)
        assert answer.status == 403
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert node.get("/v1/streams") == {"streams": []}


def test_a_page_is_no_peer(node):
    assert node.request("POST", "/gossip", b"", {"Origin": node.url}).status == 403


@pytest.mark.parametrize("host", ["localhost:7420", "127.0.0.1:9000", "[::1]:7420", "a.localhost"])
def test_its_own_page_may_call_it_under_any_loopback_name(node, host):
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert node.request("GET", "/v1/node", headers=headers).status == 200


def test_an_allowed_host_is_answered(cluster):
    node = cluster.start("--allowed-host", "Proxy.example")
    assert node.request("GET", "/v1/node", headers={"Host": "proxy.example:443"}).status == 200


def tls_options(folder, authority):
    folder.mkdir()
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert")
    certificate.private_key_pem.write_to_path(folder / "key")
    authority.cert_pem.write_to_path(folder / "ca")
    options = [part for name in ("cert", "key", "ca") for part in (f"--tls-{name}", folder / name)]
    return options, ssl.create_default_context(cafile=folder / "ca")


@pytest.mark.slow
def test_rest_and_gossip_run_over_tls_and_another_authority_is_named(cluster, tmp_path):
    pace = "--cycle", 0.5, "--round-cycles", 8  # each call of a stranger costs a handshake
    options, context = tls_options(tmp_path / "ours", trustme.CA())
    nodes = cluster.start_many(2, *options, *pace, tls=context)
    options, context = tls_options(tmp_path / "theirs", trustme.CA())
    stranger = cluster.start(*options, *pace, seed=nodes[0], tls=context)
    plain = cluster.start(*pace, seed=nodes[0])
    for node in (*nodes, stranger, plain):
        node.push([1, 2])
    settled(nodes, 4, timeout_s=90)
    assert nodes[0].get("/v1/peers")["peers"][0]["address"] == nodes[1].url
    wait_for(lambda: "--tls-ca" in stranger.warnings)
    wait_for(lambda: "TLS" in plain.warnings)


def test_a_file_that_is_no_certificate_is_named(token_file):
    result = dkde("serve", "--tls-cert", token_file)
    assert (result.returncode, "not a PEM certificate" in result.stderr) == (2, True)
    assert TOKEN not in result.stderr


@pytest.mark.parametrize(
    ("method", "path", "status", "allowed"),
    [
        ("HEAD", "/healthz", 200, None),
        ("POST", "/healthz", 405, "GET, HEAD"),
        ("POST", "/v1/streams/s", 405, "DELETE, GET, HEAD, PUT"),
        ("GET", "/v1/streams/s/baseline", 405, "DELETE, PUT"),
        ("GET", "/v1/streams/s/samples/", 404, None),
        ("POST", "/v1/streams/%7Bstream%7D/samples", 404, None),
        ("GET", "/v1%2Fnode", 404, None),
        ("GET", "/%0A", 404, None),
    ],
)
def test_only_a_routes_own_path_and_methods_reach_it(node, method, path, status, allowed):
    answer = node.request(method, path)
    assert (answer.status, answer.headers["Allow"]) == (status, allowed)
