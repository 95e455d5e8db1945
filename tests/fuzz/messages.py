"""The fuzz target for peers' messages: decode one, let a node act on it, and query the result."""

from random import Random

import msgpack
import numpy as np

from dkde_node._api.answers.subject import QueriedStream
from dkde_node._errors import DkdeError
from dkde_node._holdings import delivering, hosting
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._protocol import messages as m
from dkde_node._protocol.calls import Call
from dkde_node._protocol.gateways.dispatches import Card, Dispatches
from dkde_node._protocol.gateways.visits import Visit, Visited
from dkde_node._protocol.history.history import Arrival, History
from dkde_node._protocol.history.notes import Note, Want
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.history.packed import by_series, joined
from dkde_node._protocol.history.shelf import BareShelf
from dkde_node._protocol.node import Node
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.wire import codec, v2_gateways
from tests.fuzz.mutating import mutated_tree
from tests.support.answering import Asker
from tests.support.wire_examples import (
    BLOCK,
    EXAMPLES,
    EXAMPLES_2,
    GATEWAY_EXAMPLES,
    HISTORY_EXAMPLES,
    OWN_BLOCK,
    WALL,
)

_BOTH = 1, 2
SEEDS = [
    codec.encode(message, _BOTH)
    for examples in (EXAMPLES, EXAMPLES_2, HISTORY_EXAMPLES)
    for message in examples.values()
]
SEEDS += map(codec.encode_visit, GATEWAY_EXAMPLES.values())

_EXCHANGE = EXAMPLES["exchange"]
_OWN = _EXCHANGE.mass.streams
_SMALL = ProtocolSettings(message_kernels=2, stored_kernels=3)  # so that every exchange merges
_NOW = 6.0  # in round 2, as the examples are


class _Shelf(BareShelf):
    history = History((OWN_BLOCK,))

    def take(self, arrival):
        self.history = self.history.plus(arrival, WALL)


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
        node = Node(_SMALL, _EXCHANGE.to, "own:1", lambda: _OWN, Random(0), 0, _Shelf(lambda: WALL))
        _run(node, _NOW)
        if not message.header.clock.way.gossips:
            node.on_request(_NOW, EXAMPLES_2["knock"])  # it has a child, and gathers
        if isinstance(message, m.Sync | m.Synced) and message.note.page:
            _announce_block(node, message.note.page.block or BLOCK)
        deliver(node, message)
        _assert_history_works(node, message)
        _assert_still_works(node)
        accepted = True
    for decode in codec.decode_visit, codec.decode_visited:
        try:
            message = decode(data)
        except codec.MessageError:
            continue
        if isinstance(message, Visit):
            _as_hub(message)
        elif isinstance(message, Visited):
            _as_gateway(message)
        accepted = True
    assert codec.encode(_EXCHANGE) == own_before, "the node's own data has changed"
    return accepted


def _announce_block(node, block):
    """So that the node wants its pages."""
    node.on_request(_NOW, m.Sync(EXAMPLES_2["knock"].header, Note(heads=(block.head,))))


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
    if isinstance(reply, m.Synced):
        header = EXAMPLES_2["knock"].header
        calls = [node.historian.open(_NOW, header, node.rounds.round, "peer:1", header)]
    for call in calls:
        for following in node.on_reply(_NOW, call, reply):
            _send(following)


def _as_hub(visit):
    """What it stores, it must be able to pass on."""
    held = hosting.hosting(Holdings(), visit, _EXCHANGE.to, WALL)
    note = Note(callers=tuple(held.history.callers.by_id.values()))
    codec.decode_request(codec.encode(m.Sync(EXAMPLES_2["knock"].header, note), _BOTH))
    codec.decode_visit(codec.encode_visit(Visit("default", 1, batches=held.outbox.blocks)))
    _query_history(History().plus(Arrival(held.outbox.blocks), WALL))


def _as_gateway(answer):
    """As the answer to a call's first visit, and to its last."""
    held = Holdings(outbox=Outbox().plus(BLOCK.parts, WALL), dispatches=Dispatches(offset_s=WALL))
    around = Surroundings(0, Sizing(3, "balanced"), 900, offset_s=answer.time)
    held = delivering.prepared(held, (), answer, around, Card("default", 1, "pump", 900))
    codec.decode_visit(codec.encode_visit(Visit("default", 1, batches=held.outbox.blocks)))
    if answer.outlook is not None:
        stored = v2_gateways.read_outlook(v2_gateways.spell_outlook(answer.outlook))
        for stream in stored.estimates.all if stored.estimates else ():
            _query(stream)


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


def _assert_history_works(node, message):
    """What the node makes of it must pass its peers' checks, which are also those of its disk."""
    shelf, header = node.historian.shelf, EXAMPLES_2["knock"].header
    if isinstance(message, m.Fetched):
        shelf.take(Arrival(message.blocks))
    if isinstance(message, m.HandOver):
        node.historian.offerer.conclude(message.parcel.offer, 1, WALL)
    if shelf.history is _Shelf.history:
        return
    for later in WALL, WALL + 3600:
        shelf.history = shelf.history.aged(later, later, later, 5.0, {})
        blocks = shelf.history.blocks
        assert sum(block.cover.size for block in blocks) == shelf.history.cover.size
        assert shelf.history.digest >= 0
        for note in Note((), opens=True), *(Note(want=Want(b.head.mark, 0)) for b in blocks):
            codec.decode_reply(codec.encode(node.on_request(_NOW, m.Sync(header, note)), _BOTH))
    _query_history(shelf.history)


def _query_history(history):
    for stream in history.streams.all:
        packs = [(part.packed, "") for part in history.by_stream[stream.key]]
        _query(stream.holding(joined(packs, by_series, stream.definition.columns, 8)))


def _query(stream):
    asker = Asker(QueriedStream(stream.name, stream.definition, stream.summaries))
    names = stream.definition.names
    try:
        asker.get("")
        asker.get("/quantiles", column=names[0])
        asker.post("/pdf", {"points": [[0.5] * len(names)]})
    except DkdeError:
        pass
