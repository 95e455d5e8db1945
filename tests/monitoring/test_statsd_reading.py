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
from dkde_node._model.names import check_stream_name
from dkde_node._sources.statsd import Metric, parse
from dkde_node._sources.statsd_samples import Samples

both_loops = pytest.mark.parametrize(
    "drain", [receiving.drain, draining.drain], ids=["used", "twin"]
)
lines = st.tuples(
    st.sampled_from(["a:", "a:", "a b:", " a_b:", "a", ":", "a,t=x:", "a[t=x:1]:", "a;t=x:1:"]),
    st.sampled_from(["1", "2.5", "1e999", "1:2", "nan", "1_0", " 1", ""])
    | st.text("01.e+-", max_size=4),
    st.sampled_from(
        ["|ms", "|ms", "|h|@0.5", "|ms|#tag:x", "|d|#other:1,tag:x ", "|ms|#t:y", "|c", ""]
    ),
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


@pytest.mark.parametrize(
    "line",
    [
        b"a.b:1.5|ms|@0.5|#route:/users/:id,team:x,host:h,at:db:5432|c:abc|T1656581400",
        b"a.b,route=/users/:id,team=x,host=h,at=db:5432:1.5|ms|@0.5",
        b"a.b;route=/users/:id;team=x;host=h;at=db:5432:1.5|ms|@0.5",
        b"a.b#route=/users/:id,team=x,host=h,at=db:5432:1.5|ms|@0.5",
        b"a.b[route=/users/:id,team=x,host=h,at=db:5432]:1.5|ms|@0.5",
        b"a.[route=/users/:id,team=x,at=db:5432]b:1.5|ms|@0.5",
        b"a.b,route=/users/:id,host=%s:1.5|ms|@0.5|#team:x,at:db:5432" % (b"h" * 300),
    ],
)
def test_every_dialect_gives_the_same_tags(line):
    expected = Metric("a.b", [1.5], 2, "x", ("db:5432", None, "/users/:id"))
    assert parse(line, "team", ["at", "absent", "route"]) == expected


def test_a_tag_without_a_value_is_true_and_an_empty_one_is_absent():
    assert parse(b"a:1|ms|#canary,route:", None, ["canary", "route"]).tags == ("true", None)


def test_tags_in_a_name_are_taken_out_of_it_whether_or_not_they_are_kept():
    assert parse(b"a,route=x:1|ms", "route") == Metric("a", [1], 1, "x")
    assert parse(b"a;route=x:1|ms", None) == Metric("a", [1], 1, None)
    assert parse(b"a[0],b:1|ms", None, ["route"]).stream == "a_0__b"
    assert parse(b"a[route=x:1|ms", None, ["route"]) == "malformed"


def rows_in(samples):
    return Counter(
        (name, label, tag, weight, value)
        for name, read in samples.uploads().items()
        for batch in read().batches
        for label, tag, weight, (value,) in zip(
            batch.labels or [None] * len(batch),
            batch.tags.get("t", [None] * len(batch)),
            [1] * len(batch) if batch.weights is None else batch.weights,
            batch.values,
            strict=True,
        )
    )


@given(st.lists(st.lists(lines, max_size=30), max_size=3))
def test_lines_that_repeat_a_name_and_tags_are_read_as_each_would_be_alone(chunks):
    outcomes = Counter()
    samples = Samples("tag", lambda name: False, outcomes, ["t"])
    for chunk in chunks:
        samples.take(b"\n".join(chunk))
    parsed = [parse(line, "tag", ["t"]) for chunk in chunks for line in chunk]
    sound = [metric for metric in parsed if not isinstance(metric, str)]
    expected = Counter(
        (m.stream, m.label, *m.tags, m.weight, value) for m in sound for value in m.values
    )
    assert (rows_in(samples), samples.rows) == (expected, expected.total())
    assert outcomes == Counter(found if isinstance(found, str) else "taken" for found in parsed)


def test_lines_past_the_limit_of_rows_are_dropped_and_counted():
    outcomes = Counter()
    samples = Samples(None, lambda name: True, outcomes)
    samples.take(b"a:1|ms\n" * (limits.MAX_ROWS - 3))
    samples.take(b"a:1|ms\nb:1:2:3|ms\nb:1|ms\n" + b"a:1|ms\n" * 5)
    assert (samples.rows, samples.rows_of("b")) == (limits.MAX_ROWS, 1)
    assert outcomes == {"taken": limits.MAX_ROWS, "dropped": 5}


def streams_of(text):
    samples = Samples(None, lambda _: False, Counter())
    samples.take(text.encode())
    return {
        name: [x for batch in upload().batches for x in batch.values[:, 0]]
        for name, upload in samples.uploads().items()
    }


def test_names_in_another_script_never_mix_and_each_stays_itself():
    names = ["db.запись", "db.чтение", "db.______", "größe", "grüße", "読" * 200, "書" * 200]
    streams = streams_of("".join(f"{name}:{n}|ms\n" for n, name in enumerate(names)) * 2)
    assert list(streams.values()) == [[n, n] for n in range(len(names))]
    assert all(map(check_stream_name, streams))


def test_a_type_may_be_repeated_with_each_value():
    assert streams_of("a:1|ms:2|ms:3|h\n" * 2) == {"a": [1, 2, 3, 1, 2, 3]}
    assert streams_of("a:1|c:2|ms|@0.5:3|ms|@0.5|#k:v") == {"a": [2, 3]}
    assert streams_of("a:1|ms|c:83\nb:1|ms:x|ms") == {"a": [1]}
