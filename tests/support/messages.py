"""Decode messages, and compare them by a route that shares nothing with the codec."""

import msgspec
import pytest

from dkde_node._density.kernels.summaries import Summaries
from dkde_node._protocol.gateways.visits import Declined, Visit, Visited
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.offer import Offer
from dkde_node._protocol.messages import Request
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire import codec


def decode(body, like):
    """As a message of that kind is decoded."""
    if isinstance(like, Visit | Visited | Declined):
        return (codec.decode_visit if isinstance(like, Visit) else codec.decode_visited)(body)
    return (codec.decode_request if isinstance(like, Request) else codec.decode_reply)(body)


def plain(message):
    """The message in built-in types."""

    def fields(value):
        match value:
            case SharedStreams():
                parts = [[s.name, s.definition, s.revision, s.summaries] for s in value.all]
                return [parts, value.left_out]
            case Summaries():
                return list(value.items())
            case Offer():
                return [value.blocks, value.token, dict(value.disowned)]
            case Cover():
                return sorted(value.runs.items())
        return value.tolist()

    return msgspec.to_builtins(message, enc_hook=fields)


def assert_nearly(arrived, sent):
    """But for the rounding of kernels."""
    expected = [_rounded(leaf) for leaf in _leaves(plain(sent))]
    assert list(_leaves(plain(arrived))) == expected


def _rounded(leaf):
    is_small = isinstance(leaf, float) and abs(leaf) < 1e6  # not a time
    return pytest.approx(leaf, 0.02, 1e-3) if is_small else leaf


def _leaves(tree):
    if isinstance(tree, dict | list | tuple):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _leaves(child)
    else:
        yield tree
