"""The fuzz target for peers' messages: decode one, let a node act on it, and query the result."""

from random import Random

import msgpack
import numpy as np

from dkde_node._api.answers.subject import QueriedStream
from dkde_node._errors import DkdeError
from dkde_node._protocol import messages as m
from dkde_node._protocol.calls import Call
from dkde_node._protocol.node import Node
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.wire import codec
from tests.fuzz.mutating import mutated_tree
from tests.support.answering import Asker
from tests.support.wire_examples import EXAMPLES, EXAMPLES_2

_BOTH = 1, 2
SEEDS = [codec.encode(message, _BOTH) for message in (*EXAMPLES.values(), *EXAMPLES_2.values())]

_EXCHANGE = EXAMPLES["exchange"]
_OWN = _EXCHANGE.mass.streams
_SMALL = ProtocolSettings(message_kernels=2, stored_kernels=3)  # so that every exchange merges
_NOW = 6.0  # in round 2, as the examples are


def mutate(data, rng, mutate_bytes):
    """Mostly one value of the message, since most changes to raw bytes end in the unpacker."""
    try:
        tree = msgpack.unpackb(data)
        return msgpack.packb(mutated_tree(tree, rng, mutate_bytes))
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
        return mutate_bytes(data)


def check(data):
    """Whether the message was accepted. Any exception is a finding."""
    own_before, accepted = codec.encode(_EXCHANGE), False
    for decode, deliver in ((codec.decode_request, _as_callee), (codec.decode_reply, _as_caller)):
        try:
            message = decode(data)
        except codec.MessageError:
            continue
        node = Node(_SMALL, _EXCHANGE.to, "own:1", lambda: _OWN, Random(0), 0)
        _run(node, _NOW)
        if not message.header.clock.way.gossips:
            node.on_request(_NOW, EXAMPLES_2["knock"])  # it has a child, and gathers
        deliver(node, message)
        _assert_still_works(node)
        accepted = True
    assert codec.encode(_EXCHANGE) == own_before, "the node's own data has changed"
    return accepted


def _as_callee(node, request):
    before = node.rounds.ledger.mass, node.rounds.round.number
    reply = node.on_request(_NOW, request)
    codec.decode_reply(codec.encode(reply, request.header.speaks))
    if isinstance(reply, m.Refusal) and reply.reason != "other-round":
        assert (node.rounds.ledger.mass, node.rounds.round.number) == before


def _as_caller(node, reply):
    """As the answer to each of the calls that a greeting leads to."""
    greeting = Call("peer:1", EXAMPLES["greeting"], _NOW, 1.0, _EXCHANGE.header.sender.id)
    fetch = Call("peer:1", EXAMPLES["fetch"], _NOW, 1.0)
    calls = [greeting, fetch]
    if reply.header.clock.way.gossips:
        calls[:0] = node.on_reply(_NOW, greeting, EXAMPLES["greeted"])
    else:
        asked = (EXAMPLES_2[name] for name in ("knock", "hand-over", "fetch", "announce"))
        calls += [Call("peer:1", request, _NOW, 1.0, greeting.peer) for request in asked]
    for call in calls:
        for following in node.on_reply(_NOW, call, reply):
            _send(following)


def _send(call):
    codec.decode_request(codec.encode(call.request, call.reader_speaks))


def _run(node, until):
    for now in np.linspace(until - 6, until, 7)[1:]:
        for call in node.advance(float(now)):
            _send(call)


def _assert_still_works(node):
    live = node.rounds.live(_NOW)
    _run(node, _NOW + 6)
    for estimate in filter(None, (live, node.rounds.result)):
        for stream in estimate.streams.all:
            _query(stream)
    node.warnings(_NOW + 6)
    for fetch in EXAMPLES["fetch"], EXAMPLES_2["fetch"]:
        codec.decode_reply(codec.encode(node.on_request(_NOW + 6, fetch), fetch.header.speaks))


def _query(stream):
    asker = Asker(QueriedStream(stream.name, stream.definition, stream.summaries))
    names = stream.definition.names
    try:
        asker.get("")
        asker.get("/quantiles", column=names[0])
        asker.post("/pdf", {"points": [[0.5] * len(names)]})
    except DkdeError:
        pass
