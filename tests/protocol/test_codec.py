"""Messages survive the wire, version 1 stays readable, and a malformed one is refused whole."""

import math
from pathlib import Path
from random import Random
from typing import get_args

import msgpack
import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
from dkde_node._protocol.fitting import kernel_bytes
from dkde_node._protocol.messages import Exchanged, Identity, Reply, Request
from dkde_node._protocol.node import Node
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire import codec
from dkde_node._protocol.wire.codec import MessageError
from dkde_node._protocol.wire.v1_kernels import pack_summary, unpack_summary
from tests.support.messages import assert_nearly, decode, plain
from tests.support.wire_examples import EXAMPLES, EXAMPLES_2, HISTORY_EXAMPLES

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "wire-v1"
VERSION_2 = VERSION_1.with_name("wire-v2")

# Paths into the example of an exchange.
HEADER, MASS = (1, 1), (1, 4)
CLOCK, CENSUS, STREAMS = (*HEADER, 4), (*MASS, 0), (*MASS, 1, 0)
STREAM = (*STREAMS, 0)
SUMMARIES = (*STREAM, 3)
SQUARED, EXTENTS, WEIGHTS, MEANS, FACTORS = ((*SUMMARIES, 0, 1, place) for place in range(5))


def tree_of(name):
    return msgpack.unpackb(codec.encode(EXAMPLES[name]))


def at(tree, path):
    return at(tree[path[0]], path[1:]) if path else tree


def changed(path, value, name="exchange"):
    """The example with one part replaced by the value, or by a function of what stood there."""
    tree = tree_of(name)
    at(tree, path[:-1])[path[-1]] = value(at(tree, path)) if callable(value) else value
    return msgpack.packb(tree)


def floats(*values, dtype="<f8"):
    return np.array(values, dtype).tobytes()


def paths_in(tree, path=()):
    children = tree.items() if isinstance(tree, dict) else enumerate(tree)
    for key, child in children:
        yield (*path, key)
        if isinstance(child, list | dict):
            yield from paths_in(child, (*path, key))


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_message_arrives_as_it_was_sent(name):
    message = EXAMPLES[name]
    assert plain(decode(codec.encode(message), message)) == plain(message)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_message_that_version_1_wrote_is_read_for_ever(name):
    message = EXAMPLES[name]
    assert plain(decode((VERSION_1 / f"{name}.msgpack").read_bytes(), message)) == plain(message)


def test_every_kind_of_message_has_an_example():
    examples = *EXAMPLES_2.values(), *HISTORY_EXAMPLES.values()
    assert {type(message) for message in examples} == set(get_args(Request | Reply))


@pytest.mark.parametrize("name", EXAMPLES_2)
def test_a_message_of_version_2_arrives_as_it_was_sent_but_for_rounding(name):
    message = EXAMPLES_2[name]
    body = codec.encode(message, (1, 2))
    assert msgpack.unpackb(body)[0] == 2
    assert_nearly(decode(body, message), message)


@pytest.mark.parametrize("name", EXAMPLES_2)
def test_a_message_that_version_2_wrote_is_read_for_ever(name):
    message = EXAMPLES_2[name]
    assert_nearly(decode((VERSION_2 / "rounds" / f"{name}.msgpack").read_bytes(), message), message)


@pytest.mark.parametrize(
    ("roster", "cause"),
    [
        ([b"", b""], "1 to"),
        ([bytes(8), bytes(2)], "1 to"),
        ([bytes(16), bytes(2)], "ascend"),
        ([b"\xff" * 8, bytes(1)], "ascend"),
        ([np.arange(100_001).tobytes(), bytes(100_001)], "100000"),
    ],
    ids=range(5),
)
def test_a_roster_that_no_node_makes_is_refused(roster, cause):
    tree = msgpack.unpackb(codec.encode(EXAMPLES_2["hand-over"], (2,)))
    tree[1][2][0] = roster
    with pytest.raises(MessageError, match=cause):
        codec.decode_request(msgpack.packb(tree))


@pytest.mark.parametrize("path", [(1,), HEADER, CLOCK, MASS, CENSUS, STREAM, SQUARED[:-1]])
def test_a_field_that_a_later_release_appends_is_skipped(path):
    arrived = codec.decode_request(changed(path, lambda fields: [*fields, {"new": [1, 2]}]))
    assert plain(arrived) == plain(EXAMPLES["exchange"])


def test_rows_under_an_empty_label_count_without_one():
    arrived = codec.decode_request(changed((*SUMMARIES, 1, 0), ""))
    summaries = arrived.mass.streams.named("requests")[0].summaries
    assert {label: summary.count for label, summary in summaries.items()} == {None: 6.5}


@given(st.integers(1, 16), st.integers(0, 16), st.integers(0, 1000))
def test_kernels_of_any_rank_and_units_keep_exact_means_and_seven_digits_of_covariance(
    width, rank, seed
):
    rng = np.random.default_rng(seed)
    units = 10.0 ** rng.integers(-90, 90, width)
    roots = rng.normal(size=(5, width, rank)) * 10.0 ** rng.integers(-8, 1, (5, 1, 1))
    covariances = roots @ roots.transpose(0, 2, 1)
    kernels = Kernels(
        rng.random(5), rng.normal(size=(5, width)) * units, covariances * np.outer(units, units)
    )
    packed = pack_summary(Summary(kernels, -9 * units, 9 * units, 1.0))
    arrived = unpack_summary(packed, tuple(Column(f"x{i}") for i in range(width))).kernels

    assert len(packed.weights + packed.means + packed.factors) == 5 * kernel_bytes(width)
    assert np.array_equal(arrived.weights, kernels.weights)
    assert np.array_equal(arrived.means, kernels.means)
    deviations = np.sqrt(np.einsum("kii->ki", covariances))
    error = np.abs(arrived.covariances / np.outer(units, units) - covariances)
    assert (error <= 3e-7 * deviations[:, :, None] * deviations[:, None, :]).all()


def many_kernels(count):
    arrays = floats(*[1] * count), floats(*[0.5] * 2 * count), bytes(12 * count)
    return lambda summary: [*summary[:2], *arrays]


MALFORMED = {
    "nothing": (b"", "incomplete"),
    "JSON": (b'{"hello": 1}', "extra data"),
    "no version": (msgpack.packb({"a": 1}), "not a version"),
    "a later version": (changed((0,), 3), "version 3.*upgrade"),
    "an unknown kind": (changed((1, 0), 99), "99"),
    "a reply for a request": (codec.encode(EXAMPLES["exchanged"]), "Invalid value 4"),
    "a missing field": (changed((1,), lambda fields: fields[:-1]), "length"),
    "bytes after its end": (codec.encode(EXAMPLES["fetch"]) + b"\0", "extra data"),
    "too many bytes": (bytes(limits.MAX_MESSAGE_BYTES + 1), "over the limit"),
    "deep nesting": (b"\x91" * 100_000, "nested too deeply"),
    "a vast announced length": (b"\xdd\xff\xff\xff\xff", "max_array_len"),
    "too many items": (msgpack.packb([1, [[0] * 1000] * 201]), "items"),
    "a repeated key": (b"\x92\x01\x82\xa1a\x01\xa1a\x02", "repeats a key"),
    "an extension type": (changed(WEIGHTS, msgpack.ExtType(1, b"x")), "Expected `bytes`"),
    "an address with a path": (changed((*HEADER, 2), "host:80/admin"), "matching regex"),
    "an address with a newline": (changed((*HEADER, 2), "host:80\n"), "matching regex"),
    "the largest round number": (changed((*CLOCK, 0), 2**64 - 1), "`int` <="),
    "the largest signed one": (changed((*CLOCK, 0), 2**63 - 1), "`int` <="),
    "a negative age": (changed((*CLOCK, 1), -1.0), "`float` >="),
    "an age past the round": (changed((*CLOCK, 1), 6.0), "older than its period"),
    "a round of no length": (changed((*CLOCK, 2), [0.0, 0.0]), "`float` >="),
    "a round without end": (changed((*CLOCK, 3), [5.0, 1e9]), "`float` <="),
    "a negative share": (changed((*CENSUS, 0), -0.5), "`float` >="),
    "too many tokens": (changed((*CENSUS, 2), [[i, 0.1] for i in range(17)]), "length <= 16"),
    "a bad stream name": (changed((*STREAM, 0), "../x"), "not a stream name"),
    "no columns": (changed((*STREAM, 1, "columns"), []), "length >= 1"),
    "a repeated stream": (changed(STREAMS, lambda streams: streams * 2), "repeats a stream"),
    "a repeated label": (changed(SUMMARIES, lambda labels: labels * 2), "repeats a label"),
    "too many streams": (
        changed(STREAMS, lambda s: [[f"s{i}", *s[1][1:]] for i in range(101)]),
        "length <= 100",
    ),
    "too many labels": (
        changed(SUMMARIES, lambda s: [[f"l{i}", s[0][1]] for i in range(101)]),
        "too many labels",
    ),
    "too many kernels": (changed(SQUARED[:-1], many_kernels(1025)), "1 to 1024 kernels"),
    "no kernels": (changed(SQUARED[:-1], many_kernels(0)), "1 to 1024 kernels"),
    "short means": (changed(MEANS, floats(1, 2, 3)), "sizes do not agree"),
    "a NaN weight": (changed(WEIGHTS, floats(1, math.nan)), "a weight"),
    "an infinite weight": (changed(WEIGHTS, floats(1, math.inf)), "a weight"),
    "a negative weight": (changed(WEIGHTS, floats(1, -1)), "a weight"),
    "a zero weight": (changed(WEIGHTS, floats(1, 0)), "a weight"),
    "a NaN mean": (changed(MEANS, floats(1, 0, math.nan, 0)), "a mean"),
    "a mean that overflows": (changed(MEANS, floats(1, 0, 1, 1e200)), "a mean"),
    "a logarithm of no float": (changed(MEANS, floats(1, 0, 800, 0)), "a mean"),
    "a NaN covariance": (changed(FACTORS, floats(*[0] * 4, math.nan, 0, dtype="<f4")), "covar"),
    "a negative variance": (changed(FACTORS, floats(*[0] * 5, -1, dtype="<f4")), "semidefinite"),
    "a negative scale": (changed(EXTENTS, floats(1, 0, 2, 1, -1, 1)), "scale"),
    "crossed extremes": (changed(EXTENTS, floats(3, 0, 2, 1, 1, 1)), "minimum"),
    "an extreme out of bounds": (changed(EXTENTS, floats(1, 0, 2, 1.5, 1, 1)), "outside"),
}


@pytest.mark.parametrize("fault", MALFORMED)
def test_a_malformed_message_is_refused_with_its_cause_before_a_node_sees_it(fault):
    body, cause = MALFORMED[fault]
    with pytest.raises(MessageError, match=cause):
        codec.decode_request(body)


@pytest.mark.parametrize("name", EXAMPLES)
def test_no_field_of_any_message_takes_nan_or_infinity(name):
    for path in paths_in(tree_of(name)):
        for value in math.nan, math.inf, -math.inf:
            with pytest.raises(MessageError):
                decode(changed(path, value, name), EXAMPLES[name])


def test_a_message_cut_short_at_any_byte_is_refused():
    body = codec.encode(EXAMPLES["exchange"])
    for length in range(len(body)):
        with pytest.raises(MessageError):
            codec.decode_request(body[:length])


ODD_VALUES = [None, True, -1, 0, 2**63, 0.0, 5e-324, 1e9, 1e308, "", "x", b"", [], {}, [[]]]


@pytest.mark.filterwarnings("error")
def test_an_odd_value_anywhere_is_refused_or_leaves_a_node_that_peers_still_understand():
    accepted = 0
    for path in paths_in(tree_of("exchange")):
        for value in ODD_VALUES:
            try:
                request = codec.decode_request(changed(path, value))
            except MessageError:
                continue
            node = Node(ProtocolSettings(), Identity(21, 1), "a:1", SharedStreams, Random(0), 0)
            replies = [
                node.on_request(0, request),
                node.on_request(0, msgspec.structs.replace(request, id=5)),
            ]
            accepted += isinstance(replies[0], Exchanged)
            while (now := node.deadline) < 5:
                node.advance(now)
            replies.append(node.on_request(5, EXAMPLES["fetch"]))
            for reply in replies:
                assert type(codec.decode_reply(codec.encode(reply))) is type(reply)
    assert accepted > 50


@settings(max_examples=300)
@given(st.sampled_from(sorted(EXAMPLES)), st.integers(0, 1000), st.binary(min_size=1, max_size=4))
def test_damaged_bytes_are_refused_or_decode_to_a_message_that_can_be_sent_on(name, place, noise):
    body = bytearray(codec.encode(EXAMPLES[name]))
    place %= len(body)
    body[place : place + len(noise)] = noise
    try:
        message = decode(bytes(body), EXAMPLES[name])
    except MessageError:
        return
    assert type(decode(codec.encode(message), message)) is type(message)
