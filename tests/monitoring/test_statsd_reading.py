"""From datagrams to rows, with no node."""

import os
import socket
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dkde_node import _limits as limits
from dkde_node._daemon.statsd import draining, receiving
from dkde_node._daemon.statsd.drops import Drops
from dkde_node._sources.statsd import parse
from dkde_node._sources.statsd_samples import Samples

both_loops = pytest.mark.parametrize(
    "drain", [receiving.drain, draining.drain], ids=["used", "twin"]
)
lines = st.tuples(
    st.sampled_from(["a:", "a:", "a b:", " a_b:", "a", ":"]),
    st.sampled_from(["1", "2.5", "1e999", "1:2", "nan", "1_0", " 1", ""])
    | st.text("01.e+-", max_size=4),
    st.sampled_from(["|ms", "|ms", "|h|@0.5", "|ms|#tag:x", "|d|#other:1,tag:x ", "|c", ""]),
).map(lambda parts: "".join(parts).encode())


@pytest.fixture
def ends():
    """A sender, the socket that it sends to, and a pipe whose closing says to stop."""
    stop, stopper = os.pipe()
    with (
        socket.socket(type=socket.SOCK_DGRAM) as out,
        socket.socket(type=socket.SOCK_DGRAM) as bound,
        os.fdopen(stop, "rb"),
        os.fdopen(stopper, "wb") as stopping,
    ):
        bound.bind(("127.0.0.1", 0))
        bound.setblocking(False)
        out.connect(bound.getsockname())
        yield out, bound, stop, stopping


@both_loops
def test_datagrams_come_whole_and_in_order_and_wait_if_they_might_not_fit(ends, drain):
    out, bound, stop, stopping = ends
    packets, buffer = [b"a", b"", b"b\nc", b"x" * 65_000, b"d"], bytearray(66_000)
    for packet in packets:
        out.send(packet)

    def drained(gather_s):
        return buffer[: drain(bound.fileno(), stop, buffer, gather_s, 0.001)]

    assert drained(600) == b"\n".join(packets[:4]) + b"\n"
    assert drained(0.01) == b"d\n"
    out.send(b"last")
    stopping.close()
    assert (drained(600), drained(600)) == (b"last\n", b"")


def test_a_system_that_does_not_count_drops_is_not_taken_to_have_none(ends, monkeypatch):
    drops = Drops(ends[1])
    monkeypatch.setattr(sys, "platform", "darwin")
    assert drops.fresh() is None


def rows_in(samples):
    return Counter(
        (name, label, weight, value)
        for name, read in samples.uploads().items()
        for batch in read().batches
        for label, weight, (value,) in zip(
            batch.labels or [None] * len(batch),
            [1] * len(batch) if batch.weights is None else batch.weights,
            batch.values,
            strict=True,
        )
    )


@given(st.lists(st.lists(lines, max_size=30), max_size=3))
def test_lines_that_repeat_a_name_and_tags_are_read_as_each_would_be_alone(chunks):
    outcomes = Counter()
    samples = Samples("tag", lambda name: False, outcomes)
    for chunk in chunks:
        samples.take(b"\n".join(chunk))
    parsed = [parse(line, "tag") for chunk in chunks for line in chunk]
    sound = [metric for metric in parsed if not isinstance(metric, str)]
    expected = Counter((m.stream, m.label, m.weight, value) for m in sound for value in m.values)
    assert (rows_in(samples), samples.rows) == (expected, expected.total())
    assert outcomes == Counter(found if isinstance(found, str) else "taken" for found in parsed)


def test_lines_past_the_limit_of_rows_are_dropped_and_counted():
    outcomes = Counter()
    samples = Samples(None, lambda name: True, outcomes)
    samples.take(b"a:1|ms\n" * (limits.MAX_ROWS - 3))
    samples.take(b"a:1|ms\nb:1:2:3|ms\nb:1|ms\n" + b"a:1|ms\n" * 5)
    assert (samples.rows, samples.rows_of("b")) == (limits.MAX_ROWS, 1)
    assert outcomes == {"taken": limits.MAX_ROWS, "dropped": 5}
