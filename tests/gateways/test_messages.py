"""A gateway's messages survive the wire, stay readable, and are refused whole if damaged."""

import math
from pathlib import Path

import msgpack
import pytest

from dkde_node._protocol.wire import codec
from tests.fuzz.messages import check
from tests.protocol.test_codec import ODD_VALUES, at, paths_in
from tests.support.messages import assert_nearly, decode
from tests.support.wire_examples import GATEWAY_EXAMPLES

VERSION_2 = Path(__file__).parents[1] / "fixtures" / "wire-v2" / "gateways"

pytestmark = pytest.mark.parametrize("name", GATEWAY_EXAMPLES)


def with_each(name, values):
    body = codec.encode_visit(GATEWAY_EXAMPLES[name])
    for *path, last in paths_in(msgpack.unpackb(body)):
        for value in values:
            at(tree := msgpack.unpackb(body), path)[last] = value
            yield msgpack.packb(tree)


def test_a_message_arrives_as_it_was_sent(name):
    message = GATEWAY_EXAMPLES[name]
    assert_nearly(decode(codec.encode_visit(message), message), message)


def test_a_message_that_version_2_wrote_is_read_for_ever(name):
    written = (VERSION_2 / f"{name}.msgpack").read_bytes()
    assert_nearly(decode(written, GATEWAY_EXAMPLES[name]), GATEWAY_EXAMPLES[name])


def test_no_field_takes_nan_or_infinity(name):
    for body in with_each(name, [math.nan, math.inf, -math.inf]):
        with pytest.raises(codec.MessageError):
            decode(body, GATEWAY_EXAMPLES[name])


@pytest.mark.filterwarnings("error")
def test_an_odd_value_anywhere_is_refused_or_leaves_what_can_be_stored_and_sent_on(name):
    assert set(map(check, with_each(name, ODD_VALUES))) == {True, False}
