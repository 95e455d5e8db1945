"""Peers prove themselves with the cluster key."""

import re
import time

import msgpack
import pytest

from dkde_node._daemon.gossip import signing
from dkde_node._protocol.messages import Exchange
from dkde_node._protocol.wire import codec
from tests.support.forwarding import Forwarder
from tests.support.nodes import settled, wait_for

pytestmark = pytest.mark.processes

OLD, NEW = "the-old-key-of-the-cluster", "the-new-key-of-the-cluster"


def keyed(path, *keys):
    path.write_text("\n".join(keys))
    return "--cluster-key-file", path


def signed_messages(port):
    """Each whole request that passed through the forwarded port, with its signature."""
    for seen in map(bytes, list(port.requests)):
        for head in re.finditer(
            rb"(?s)POST /gossip .*?Dkde-Mac: (\S+).*?Length: (\d+).*?\r\n\r\n", seen
        ):
            body = seen[head.end() : head.end() + int(head[2])]
            if len(body) == int(head[2]):
                yield body, {signing.HEADER: head[1].decode()}


@pytest.mark.slow
def test_a_node_with_another_key_or_none_stays_out_and_both_sides_say_why(cluster, tmp_path):
    member = cluster.start(*keyed(tmp_path / "ours", OLD))
    strangers = [
        cluster.launch(*keyed(tmp_path / "theirs", NEW), seed=member),
        cluster.launch(seed=member),
    ]
    member.push([1, 2])
    for stranger in strangers:
        stranger.wait_until_listening().push([1000])
        wait_for(lambda stranger=stranger: "share no cluster key" in stranger.warnings)
        assert settled([stranger], 1)[0]["min"] == [1000]
    wait_for(lambda: "share no cluster key" in member.warnings)
    assert (settled([member], 2)[0]["max"], member.get("/v1/peers")["peers"]) == ([2], [])
    assert not any(key in node.log for key in (OLD, NEW) for node in cluster.running)


@pytest.mark.slow
def test_a_key_rotates_without_a_stop_and_the_node_that_was_down_names_the_mismatch(
    cluster, tmp_path
):
    nodes = cluster.start_many(2, *keyed(tmp_path / "key", OLD))
    for node in nodes:
        node.push([1, 2])
    settled(nodes, 4)
    for step, keys in enumerate([(OLD, NEW), (NEW, OLD), (NEW,)], 1):
        keyed(tmp_path / "key", *keys)
        wait_for(lambda step=step: all(n.log.count("has changed") == step for n in nodes))
    rotated_in = nodes[0].get("/v1/node")["round"]
    wait_for(lambda: settled(nodes, 4)[0]["round"] > rotated_in)
    assert not any("cluster key" in node.log for node in nodes)

    stale = cluster.start(*keyed(tmp_path / "stale", OLD), seed=nodes[0])
    wait_for(lambda: "share no cluster key" in stale.warnings)
    keyed(tmp_path / "stale", NEW)
    settled([*nodes, stale], 4)


@pytest.mark.slow
def test_a_replayed_or_altered_message_moves_no_mass(cluster, tmp_path):
    options = keyed(tmp_path / "key", OLD)
    with Forwarder() as port:
        target = cluster.start(*options, "--advertise", port.address)
        port.target_port = target.port
        sender = cluster.start(*options, seed=port)
        target.push([0] * 10)
        sender.push([1] * 10)
        first_round = settled([target, sender], 20)[0]["round"]

        replayed, judged, deadline = 0, set(), time.monotonic() + 120
        while replayed <= 2 or len(judged - {first_round}) < 2:
            assert time.monotonic() < deadline, (replayed, judged)
            answer = target.query()
            if answer["nodes"] == 2 and answer["imbalance"] < 1e-4:  # or the round was starved
                assert answer["count"] == pytest.approx(20, rel=1e-3)
                assert answer["mean"] == pytest.approx([0.5], rel=1e-3)
                judged.add(answer["round"])
            for body, headers in list(signed_messages(port))[-4:]:
                assert target.request("POST", "/gossip", body, headers).status == 200
                altered = body[:-1] + bytes([body[-1] ^ 1])
                assert target.request("POST", "/gossip", altered, headers).status == 401
                replayed += isinstance(codec.decode_request(body), Exchange)


def test_a_reply_answers_only_its_own_request():
    first, second = (signing.sign_request(b"key", body) for body in (b"first", b"second"))
    assert signing.sign_reply(b"key", first, b"reply") != signing.sign_reply(
        b"key", second, b"reply"
    )
    assert (
        signing.signer_of([b"key"], b"reply", signing.sign_reply(b"key", first, b"reply")) is None
    )


def test_the_signature_of_version_1_stays_as_it_is():
    # printf 'request\nbody' | openssl dgst -sha256 -hmac key -binary | basenc --base64url
    assert signing.sign_request(b"key", b"body") == "tF9KGkgRhvYCMeblbmukjpH3ipNzmpQgzlkk3HKahiQ"


@pytest.mark.parametrize(
    ("body", "cause"),
    [(msgpack.packb([3, []]), "protocol version 3"), (b"\xc1", "not msgpack"), (b"", "refused")],
)
def test_a_malformed_message_is_refused_and_named(node, body, cause):
    answer = node.request("POST", "/gossip", body)
    assert (answer.status, cause in answer.detail, cause in node.warnings) == (400, True, True)
