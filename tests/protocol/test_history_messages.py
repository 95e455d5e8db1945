"""The history's messages survive the wire, and a damaged or hostile block is refused whole."""

import struct
from pathlib import Path
from random import Random

import msgpack
import msgspec
import pytest

from dkde_node import _limits as limits
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._protocol.history.cover import Claims, Cover
from dkde_node._protocol.history.offer import Offer
from dkde_node._protocol.history.packed import Packed
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire import codec
from tests.support.messages import decode
from tests.support.wire_examples import HISTORY_EXAMPLES

VERSION_2 = Path(__file__).parents[1] / "fixtures" / "wire-v2" / "history"

# Paths into the examples.
NOTE = 1, 2
BLOCK = (*NOTE, 7, 1)
PART = (*BLOCK, 5, 0)


def plain(message):
    def fields(value):
        match value:
            case Cover():
                return sorted(value.runs.items())
            case Offer():
                return [value.blocks, value.token, dict(value.disowned)]
            case Summaries():
                return len(value)
            case SharedStreams():
                return len(value.all)  # test_codec.py holds these to their examples
        raise NotImplementedError(type(value))

    return msgspec.to_builtins(message, enc_hook=fields)


def changed(name, path, value):
    tree = place = msgpack.unpackb(codec.encode(HISTORY_EXAMPLES[name], (1, 2)))
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = value(place[path[-1]]) if callable(value) else value
    return msgpack.packb(tree)


def runs(*each):
    return b"".join(struct.pack("<QII", *run) for run in each)


@pytest.mark.parametrize("name", HISTORY_EXAMPLES)
def test_a_message_of_the_history_arrives_as_it_was_sent(name):
    message = HISTORY_EXAMPLES[name]
    assert plain(decode(codec.encode(message, (1, 2)), message)) == plain(message)


@pytest.mark.parametrize("name", HISTORY_EXAMPLES)
def test_a_message_of_the_history_that_version_2_wrote_is_read_for_ever(name):
    message = HISTORY_EXAMPLES[name]
    written = (VERSION_2 / f"{name.replace(' ', '-')}.msgpack").read_bytes()
    assert plain(decode(written, message)) == plain(message)


DAMAGE = {
    "one or more whole runs": ((*BLOCK, 0), lambda cover: cover[:-1]),
    "do not ascend": ((*BLOCK, 0), runs((5, 0, 4), (5, 3, 9))),
    "lists of batches take over": ((*BLOCK, 0), bytes(limits.MAX_COVER_BYTES + 16)),
    "aligned stretch": ((*BLOCK, 3), [8, 1, 2]),
    "stretch of its chain": ((*BLOCK, 3), [8, 1 << 31, 1 << 31]),
    "without history": ((*BLOCK, 4, 0, 1), lambda definition: definition | {"history_s": None}),
    "or its stream": ((*PART, 0), 1),
    "lacks its kernels": ((*PART, 5), 77),
    "<= 900000000000000": ((*PART, 1), 10**15),
    "ladder of widths": ((*PART, 2), 7),
    "cut short": ((*PART, 5, 3), lambda kernels: kernels[:-1]),
    "as many as the mixtures": ((*PART, 5, 0), b"a\xff"),
    "names in order": ((*PART, 5, 0), b"\xfeb\xfe1\xfea\xfe1\xff\xff"),
    "ends before it begins": ((*NOTE, 4), [["calls", 9.0, 8.0]]),
    "eight bytes each": ((*NOTE, 0), bytes(9)),
}


@pytest.mark.parametrize("complaint", DAMAGE)
def test_a_damaged_block_is_refused_with_its_cause(complaint):
    with pytest.raises(codec.MessageError, match=complaint):
        codec.decode_request(changed("paging", *DAMAGE[complaint]))


def test_a_block_that_claims_a_flood_of_kernels_is_refused_before_any_is_unpacked(monkeypatch):
    def swollen(parts):
        parts[0][5][1] = struct.pack("<100H", *[1024] * 100)
        return parts[:1] * 100

    body = changed("paging", (*BLOCK, 5), swollen)
    monkeypatch.delattr(Packed, "checked")
    with pytest.raises(codec.MessageError, match="its slices would take over"):
        codec.decode_request(body)


def test_covers_agree_with_plain_sets():
    rng = Random(0)

    def drawn():
        batches = {(rng.randrange(2), rng.randrange(12)) for _ in range(rng.choice([1, 3, 30]))}
        return batches, Cover.union(Cover.of(*batch) for batch in batches)

    for _ in range(500):
        claims, claimed = Claims(), set()
        for (batches, cover), (others, other) in [(drawn(), drawn()) for _ in range(4)]:
            assert Cover.from_bytes(cover.packed).size == len(batches)
            assert cover.holds(other) == (batches >= others)
            is_free = not claimed & others
            assert claims.claim(other) == is_free
            claimed |= others if is_free else set()
