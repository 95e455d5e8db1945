"""A compressed body is taken whole or not at all, and a bomb costs little."""

import gzip
import json
import re
import socket
import uuid
import zlib
from pathlib import Path

import pytest

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("compressed bodies")]

MIB = 1 << 20
VALUES = [1_000_000 + at * 7919 % 999_983 for at in range(40_000)]  # several of the node's reads
CSV = "".join(f"{value}\n" for value in VALUES).encode()
GZIP, ZLIB, RAW = gzip.compress(CSV), zlib.compress(CSV), zlib.compress(CSV, wbits=-15)
TWO_MEMBERS = gzip.compress(CSV[:1003]) + gzip.compress(CSV[1003:])


def flipped(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


def send(node, body, encoding, chunked=False):
    """The answer, and the summary of what the node then holds."""
    stream = uuid.uuid4().hex[:8]
    node.define(["value"], stream)
    sent = (body[at : at + 5000] for at in range(0, len(body), 5000)) if chunked else body
    headers = {"Content-Type": "text/csv", "Content-Encoding": encoding}
    answer = node.request("POST", f"/v1/streams/{stream}/samples", sent, headers)
    held = node.request("GET", f"/v1/streams/{stream}", scope="local").json
    node.ok("DELETE", f"/v1/streams/{stream}")
    return answer, held


DAMAGED = {
    "the first half": ("gzip", GZIP[: len(GZIP) // 2]),
    "only the header": ("gzip", GZIP[:10]),
    "no trailer": ("gzip", GZIP[:-8]),
    "all but a byte": ("gzip", GZIP[:-1]),
    "a wrong checksum": ("gzip", flipped(GZIP, -8)),
    "a wrong length": ("gzip", flipped(GZIP, -4)),
    "half of a second member": ("gzip", TWO_MEMBERS[: len(TWO_MEMBERS) // 2]),
    "a byte of a second member": ("gzip", GZIP + GZIP[:1]),
    "text after the end": ("gzip", GZIP + b"17\n"),
    "half, under a capital name": ("GZIP", GZIP[: len(GZIP) // 2]),
    "half of deflate": ("deflate", ZLIB[: len(ZLIB) // 2]),
    "deflate with no checksum": ("deflate", ZLIB[:-4]),
    "deflate with a wrong checksum": ("deflate", flipped(ZLIB, -1)),
    "half of bare deflate": ("deflate", RAW[: len(RAW) // 2]),
}


@pytest.mark.parametrize("chunked", [False, True], ids=["with a length", "chunked"])
@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_body_is_400_and_adds_nothing(node, damage, chunked):
    encoding, body = DAMAGED[damage]
    answer, held = send(node, body, encoding, chunked)
    assert (answer.status, held["count"]) == (400, 0)
    assert "Content-Encoding" in answer.detail


WHOLE = {
    "gzip": ("gzip", GZIP),
    "x-gzip": ("X-Gzip", GZIP),
    "members that part within a value": ("gzip", TWO_MEMBERS + gzip.compress(b"")),
    "deflate": ("deflate", ZLIB),
    "bare deflate": ("deflate", RAW),
    "identity": ("identity", CSV),
    "a charset in the wrong header": ("UTF-8", CSV),
}


@pytest.mark.parametrize("chunked", [False, True], ids=["with a length", "chunked"])
@pytest.mark.parametrize("kind", WHOLE)
def test_a_whole_body_gives_every_row(node, kind, chunked):
    encoding, body = WHOLE[kind]
    _, held = send(node, body, encoding, chunked)
    assert (held["count"], held["min"], held["max"]) == (len(VALUES), [min(VALUES)], [max(VALUES)])
    assert held["mean"] == pytest.approx([sum(VALUES) / len(VALUES)], rel=1e-9)


@pytest.mark.parametrize("size", [(1 << 18) - 1, 1 << 18, (1 << 18) + 1, 1 << 21])
@pytest.mark.parametrize("wbits", [15, -15, 31])
def test_a_body_that_shrinks_a_thousandfold_is_read_to_its_end(node, size, wbits):
    body = zlib.compress(b'{"samples": [1, 2]}'.rjust(size), wbits=wbits)
    headers = {"Content-Encoding": "gzip" if wbits == 31 else "deflate"}
    assert node.request("POST", "/v1/streams/padded/samples", body, headers).json["accepted"] == 2


@pytest.mark.parametrize("encoding", ["br", "zstd", "compress", "aws-chunked", "gzip, gzip"])
def test_an_unknown_encoding_is_415_and_the_known_ones_are_named(node, encoding):
    answer, held = send(node, b"1\n2\n", encoding)
    assert (answer.status, held["count"]) == (415, 0)
    assert answer.headers["Accept-Encoding"] == "gzip, deflate"


def test_a_definition_without_its_trailer_is_not_applied(node):
    body = gzip.compress(json.dumps({"columns": [{"name": "a"}]}).encode())[:-8]
    assert node.request("PUT", "/v1/streams/cut", body, {"Content-Encoding": "gzip"}).status == 400
    assert node.request("GET", "/v1/streams/cut").status == 404


@pytest.mark.parametrize(
    "framing",
    [b"Content-Length: 9\r\n\r\n1\n2", b"Transfer-Encoding: chunked\r\n\r\n3\r\n1\n2\r\n"],
)
def test_a_plain_body_whose_sender_hangs_up_adds_nothing(node, framing):
    with socket.create_connection(("127.0.0.1", node.port), 30) as raw:
        raw.sendall(b"POST /v1/streams/gone/samples HTTP/1.1\r\nHost: localhost\r\n")
        raw.sendall(b"Content-Type: text/csv\r\n" + framing)
        raw.shutdown(socket.SHUT_WR)
        assert b" 200 " not in raw.recv(100)
    assert node.request("GET", "/v1/streams/gone").status == 404


def test_a_body_of_endless_empty_members_is_past_a_limit(node):
    answer, _ = send(node, gzip.compress(b"") * 250_001, "gzip")
    assert (answer.status, "250,000" in answer.detail) == (413, True)


def resident_bytes(node):
    """The peak so far, or the present size where the system keeps no peak."""
    status = Path(f"/proc/{node.process.pid}/status").read_text()
    return 1024 * max(map(int, re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status)))


def test_a_refused_bomb_of_300_kb_is_never_unpacked_past_the_limit(cluster):
    packer = zlib.compressobj(wbits=31)
    bomb = b"".join([*(packer.compress(b" " * MIB) for _ in range(300)), packer.flush()])
    assert len(bomb) < 310_000
    node = cluster.start()
    before = resident_bytes(node)
    for path, headers, status in [
        ("/v1/streams/s/samples", {}, 413),
        ("/v1/streams/s/samples", {"Origin": "null"}, 403),  # refused before its body is read
        ("/nowhere", {}, 404),
        ("/gossip", {}, 413),
    ]:
        sent = headers | {"Content-Encoding": "gzip"}
        assert node.request("POST", path, bomb, sent).status == status
        assert resident_bytes(node) - before < 2 * 48 * MIB
