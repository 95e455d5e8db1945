"""What wire format 2 keeps of a stream's kernels, what that takes, and what it refuses."""

import math
import struct
import tracemalloc
from contextlib import nullcontext

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summarising import summarise_rows
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Definition
from dkde_node._protocol.fitting import compact_kernel_bytes
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire.v2_streams import as_received, pack_streams
from dkde_node._simulator.data import kernels_in, plain_columns
from tests.support.compact import REFUSALS, decoded, encoded, packing_on_numpy
from tests.support.exact import quantile_errors
from tests.support.kernel_sets import assert_same_moments, kernel_sets
from tests.support.round_trips import Q, quantiles_of
from tests.support.shapes import SHAPES
from tests.support.wire_examples import EXAMPLES

EXAMPLE = EXAMPLES["fetched"].streams
BACKENDS = pytest.mark.parametrize(
    "backend", [nullcontext, packing_on_numpy], ids=["in use", "numpy"]
)

USUAL = {
    **SHAPES,
    "far clusters": lambda rng, n: rng.normal(size=n) + 1e9 * (rng.random(n) < 0.4),
    "a wild reading": lambda rng, n: np.append(rng.normal(size=n), 1e100),
    "tiny units": lambda rng, n: rng.normal(size=(n, 2)) * [1e-90, 1e90],
    "heavy tails": lambda rng, n: rng.standard_t(3, (n, 2)),
    "a flag": lambda rng, n: np.column_stack([rng.normal(size=n), rng.random(n) < 0.3]),
    "a constant": lambda rng, n: np.column_stack([np.full(n, 3.3), rng.normal(size=n)]),
    "three columns": lambda rng, n: rng.normal(size=(n, 3)),
    "eight columns": lambda rng, n: rng.normal(size=(n, 8)),
    "twelve columns": lambda rng, n: rng.normal(size=(n, 12)),
}
HARD = {
    "epoch times": lambda rng, n: 1.7e12 + rng.normal(size=n),
    "dependent columns": lambda rng, n: np.outer(rng.normal(size=n), [1, 1.8]) + [0, 32],  # noqa: RUF005
    "decades": lambda rng, n: 10 ** rng.uniform(-100, 100, n),
}


def summarised(shape, limit=128):
    rows = (USUAL | HARD)[shape](np.random.default_rng(0), 10_000)
    return summarise_rows(rows.reshape(len(rows), -1), None, limit)


def holding(kernels, floor=None):
    summary = Summary(kernels, kernels.means.min(axis=0), kernels.means.max(axis=0), 1.0)
    definition = Definition(plain_columns(kernels.columns), min_kernel_weight=floor)
    return SharedStreams([SharedStream("default", definition, 0, {None: summary})])


def sent(kernels, floor=None):
    return kernels_in(decoded(encoded(holding(kernels, floor))))


def in_order(kernels):
    order = kernels.means[:, 0].argsort(kind="stable")
    return Kernels(kernels.weights[order], kernels.means[order], kernels.covariances[order])


def assert_barely_changed(after, before, floor=0):
    """The promises of docs/compact-kernels.md."""
    assert_same_moments(after, before)
    assert after.weight == pytest.approx(before.weight, rel=1e-13)
    before = in_order(before)
    spreads = np.sqrt(before.covariances.diagonal(axis1=1, axis2=2))
    assert (np.abs(after.means - before.means) <= spreads / 64).all()
    assert_allclose(np.sqrt(after.covariances.diagonal(axis1=1, axis2=2)), spreads, rtol=1 / 16)
    assert_allclose(after.weights, before.weights, rtol=1 / 16)
    assert after.weights.min() >= before.weights.min()
    assert (after.weights[before.weights >= floor] >= floor).all()
    assert (after.means >= before.means.min(axis=0)).all()
    assert (after.means <= before.means.max(axis=0)).all()


@BACKENDS
@pytest.mark.parametrize("shape", USUAL | HARD)
@pytest.mark.parametrize("factor", [1, 0.377, 1e-200, 1e35])
def test_moments_and_exact_values_are_kept_and_no_kernel_moves_far(shape, factor, backend):
    kernels = summarised(shape).scaled(factor)
    with backend():
        assert_barely_changed(sent(kernels), kernels)


@given(kernel_sets(most=200), st.sampled_from([1e-200, 1e-9, 0.3, 1, 1e40]), st.floats(0, 1))
def test_so_they_are_for_any_kernels_and_floor(kernels, heaviest, level):
    weights = np.clip(kernels.weights / kernels.weights.max() * heaviest, 1e-200, 1e40)
    kernels = Kernels(weights, kernels.means, kernels.covariances)
    floor = min(np.quantile(weights, level, method="lower"), limits.MAX_WEIGHT)
    assert_barely_changed(sent(kernels, floor), kernels, floor)


@pytest.mark.parametrize("shape", USUAL)
def test_a_kernel_takes_about_the_bytes_that_are_budgeted(shape):
    kernels = summarised(shape).scaled(0.377)
    (stream,) = pack_streams(holding(kernels)).streams
    assert len(stream.series.kernels) < 1.35 * 128 * compact_kernel_bytes(kernels.columns)


@pytest.mark.parametrize("shape", USUAL | HARD)
def test_the_compiled_loops_and_their_twins_read_each_others_bytes_and_round_alike(shape):
    kernels = summarised(shape, 64).scaled(0.377)
    ours = encoded(holding(kernels))
    with packing_on_numpy():
        theirs = encoded(holding(kernels))
        read_by_twin = kernels_in(decoded(ours))
    for found in read_by_twin, kernels_in(decoded(theirs)):
        expected = kernels_in(decoded(ours))
        assert_array_equal(found.means, expected.means)
        assert_allclose(found.weights, expected.weights, rtol=1e-4)
        assert_allclose(found.covariances, expected.covariances, rtol=1e-6)


@BACKENDS
def test_the_documented_example_is_spelled_as_documented(backend):
    kernels = Kernels(np.array([1.0, 3]), np.array([[2.5], [4]]), np.array([[[0.0]], [[0.25]]]))
    first, second = "1 00 01 011 011 0001101 01001", "0 011 0000000001 1 00110 0000001 000001"
    bits = f"0000 {first} {second}".replace(" ", "")
    expected = int(bits[::-1], 2).to_bytes(math.ceil(len(bits) / 8), "little")
    with backend():
        assert pack_streams(holding(kernels)).streams[0].series.kernels == expected


@pytest.mark.parametrize(
    "weights", [np.full(200, 3001.0), np.arange(1.0, 201) ** 3, np.linspace(0.1, 0.9, 64)]
)
def test_rows_that_have_not_merged_arrive_bit_for_bit_with_their_counts(weights):
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=len(weights)), rng.normal(size=len(weights)).round(2)])
    before = in_order(Kernels.at_rows(rows, weights))
    after = sent(before)
    assert_array_equal(after.weights, before.weights)
    assert_array_equal(after.means, before.means)
    assert not after.covariances.any()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_count_of_rows_stays_a_whole_number(shape):
    assert sent(Kernels.union([sent(summarised(shape))] * 3)).weight == 30_000


@pytest.mark.parametrize("shape", ["cache", "pareto", "normal"])
def test_errors_do_not_build_up_when_the_same_mass_is_packed_again_and_again(shape):
    rng = np.random.default_rng(0)
    values = SHAPES[shape](np.random.default_rng(0), 10_000)
    first = kernels = summarised(shape)
    for _ in range(200):  # five times a round's, and with no other copy to average against
        kernels = sent(kernels.scaled(rng.uniform(0.5, 1.5)))
    kernels = kernels.scaled(first.weight / kernels.weight)
    assert_same_moments(kernels, first)
    assert_array_equal(np.sort(kernels.means, axis=0), np.sort(sent(first).means, axis=0))
    before, after = (quantile_errors(quantiles_of(k, Q), values, Q) for k in (first, kernels))
    assert (after - before < [0.005, 0.005, 0.01, 0.05]).all()


def test_names_labels_definitions_extremes_and_marks_arrive():
    arrived = decoded(encoded(EXAMPLE))
    assert arrived.left_out == EXAMPLE.left_out
    for found, given_ in zip(arrived.all, EXAMPLE.all, strict=True):
        for field in "name", "definition", "revision":
            assert getattr(found, field) == getattr(given_, field)
        for field in "labels", "offsets", "minimum", "maximum", "squared_weights", "counts":
            assert_array_equal(getattr(found.summaries, field), getattr(given_.summaries, field))


def test_a_stream_that_is_sent_on_is_not_packed_again():
    streams = holding(summarised("normal").scaled(0.377))
    (first,), (again,) = pack_streams(streams).streams, pack_streams(streams).streams
    assert again is first
    served = as_received(streams)
    assert pack_streams(served).streams[0].series.kernels is first.series.kernels
    fetched = kernels_in(decoded(encoded(decoded(encoded(served)))))
    assert_array_equal(fetched.weights, kernels_in(served).weights)


def changed(path, value):
    """The example with one part replaced by the value, or by a function of what stood there."""
    parent = tree = msgpack.unpackb(encoded(EXAMPLE))
    for step in path[:-1]:
        parent = parent[step]
    parent[path[-1]] = value(parent[path[-1]]) if callable(value) else value
    return msgpack.packb(tree)


STREAM = 0, 0
SERIES = *STREAM, 3
LABELS, SIZES, TOTALS, KERNELS = ((*SERIES, place) for place in range(4))


def total(place, value):
    return changed(TOTALS, lambda b: b[: 8 * place] + struct.pack("<d", value) + b[8 * place + 8 :])


def in_full(weight=1.0, mean=1.0, root=1.0, weight_spelling=2):
    """A stream of one column, whose one kernel is spelled in full."""
    bits = 1 << 4 | weight_spelling << 5 | 1 << 7 | 1 << 137
    for at, number in (9, weight), (73, mean), (138, root):
        bits |= int.from_bytes(struct.pack("<d", number), "little") << at
    series = [b"\xff", b"\1\0", struct.pack("<3d", 1, 1, 1), bits.to_bytes(26, "little")]
    return changed(STREAM, ["s", {"columns": [{"name": "x", "scale": "log"}]}, 0, series])


def many(streams, labels, kernels=1, columns=1):
    """Streams that claim this much, with nothing but zeros for kernels."""
    series = [
        b"".join(b"%d\xff" % label for label in range(labels)),
        struct.pack("<H", kernels) * labels,
        struct.pack("<d", 1) * (1 + 2 * columns) * labels,
        bytes(kernels * labels),
    ]
    definition = {"columns": [{"name": f"x{c}"} for c in range(columns)]}
    return msgpack.packb([[[f"s{n}", definition, 0, series] for n in range(streams)], []])


MALFORMED = {
    "a bad stream name": (changed((*STREAM, 0), "../x"), "not a stream name"),
    "no columns": (changed((*STREAM, 1, "columns"), []), "length >= 1"),
    "an unknown kind of column": (
        changed((*STREAM, 1, "columns", 0), {"name": "x", "a": 1}),
        "`a`",
    ),
    "a repeated stream": (changed((0,), lambda streams: streams * 2), "repeats a stream"),
    "a repeated label": (changed(LABELS, b"a\xffa\xff"), "repeats a label"),
    "too few labels": (changed(LABELS, b"a\xff"), "not as many"),
    "a label too many": (changed(LABELS, b"a\xffb\xffc\xff"), "not as many"),
    "a long label": (changed(LABELS, b"\xff" + b"a" * 201 + b"\xff"), "200 characters"),
    "a label that is not UTF-8": (changed(LABELS, b"\xff\xed\xa0\x80\xff"), "utf-8"),
    "half a size": (changed(SIZES, b"\2\0\1"), "half a size"),
    "no kernels": (changed(SIZES, b"\3\0\0\0"), "1 to 1024 kernels"),
    "too many kernels": (changed(SIZES, b"\1\4\1\0"), "1 to 1024 kernels"),
    "a kernel too few": (changed(SIZES, b"\1\0\1\0"), "cut short or too long"),
    "kernels of no mixture": (changed(SERIES, [b"", b"", b"", b"\1"]), "cut short or too long"),
    "short totals": (changed(TOTALS, lambda totals: totals[8:]), "sizes do not agree"),
    "no squared weight": (total(0, 0), "squared weight"),
    "a NaN extreme": (total(1, math.nan), "outside its column"),
    "a logarithm of 0": (total(1, 0), "outside its column"),
    "an extreme out of bounds": (total(4, 1.5), "outside its column"),
    "crossed extremes": (total(1, 91), "minimum"),
    "kernels cut short": (changed(KERNELS, lambda bits: bits[:-1]), "cut short"),
    "a byte after the kernels": (changed(KERNELS, lambda bits: bits + b"\0"), "too long"),
    "an unknown spelling": (in_full(weight_spelling=3), "out of range"),
    **{f"a weight of {x}": (in_full(weight=x), "out of range") for x in (0, -1, 1e41, math.nan)},
    **{f"a mean of {x}": (in_full(mean=x), "out of range") for x in (800, -math.inf, math.nan)},
    **{f"a root of {x}": (in_full(root=x), "out of range") for x in (800, -1, math.nan)},
    "too many streams": (many(limits.MAX_STREAMS + 1, 0), "length <="),
    "too many labels": (many(1, limits.MAX_LABELS + 2), "too many labels"),
    "too many mixtures": (many(limits.MAX_MIXTURES // 100 + 1, 100), "over .* mixtures"),
}


@BACKENDS
@pytest.mark.parametrize("fault", MALFORMED)
def test_malformed_streams_are_refused_with_the_cause(fault, backend):
    body, cause = MALFORMED[fault]
    with backend():
        assert decoded(in_full()).named("s")[0].count == 1
        with pytest.raises(REFUSALS, match=cause):
            decoded(body)


def test_a_small_message_that_claims_many_wide_kernels_is_refused_before_they_get_memory():
    body = many(1, 100, 1024, 16)
    tracemalloc.start()
    with pytest.raises(ValueError, match="memory"):
        decoded(body)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10 * len(body)


@pytest.mark.parametrize(
    ("path", "more"),
    [
        (STREAM, lambda fields: [*fields, {"new": 1}]),
        (SERIES, lambda fields: [*fields, b"new"]),
        ((*STREAM, 1), lambda definition: definition | {"unit": "ms"}),
    ],
)
def test_a_field_that_a_later_release_adds_is_skipped(path, more):
    assert encoded(decoded(changed(path, more))) == encoded(EXAMPLE)


@settings(max_examples=200)
@given(st.sampled_from(["cache", "a flag"]), st.integers(0, 10_000), st.integers(1, 255))
def test_both_backends_refuse_the_same_damage_and_read_the_rest_alike(shape, place, flips):
    def read(body):
        try:
            kernels = kernels_in(decoded(bytes(body)))
        except REFUSALS:
            return None
        return kernels.weights.tolist(), kernels.means.tolist()

    body = bytearray(encoded(holding(summarised(shape, 24))))
    body[-3 - place % 100] ^= flips
    found = read(body)
    with packing_on_numpy():
        assert read(body) == found
