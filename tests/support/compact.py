"""Streams through wire format 2, as bytes and back."""

from contextlib import contextmanager
from unittest.mock import patch

import msgpack
import msgspec

from dkde_node._density.kernels import numpy_loops
from dkde_node._protocol.streams import SharedStreams
from dkde_node._protocol.wire import v2_kernels
from dkde_node._protocol.wire.v2_streams import pack_streams, unpack_streams

REFUSALS = ValueError, msgspec.ValidationError, msgpack.UnpackException  # those of the codec


def encoded(streams):
    return msgpack.packb(msgspec.to_builtins(pack_streams(streams), builtin_types=(bytes,)))


def decoded(body):
    return unpack_streams(SharedStreams, msgpack.unpackb(body, max_array_len=1024))


@contextmanager
def packing_on_numpy():
    with patch.object(v2_kernels, "loops", numpy_loops):
        yield
