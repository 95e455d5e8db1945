"""Windows and definitions, with the time passed in."""

from dataclasses import replace

import numpy as np
import pytest

from dkde_node import _limits as limits
from dkde_node._errors import InputError
from dkde_node._holdings.defining import define, following, stream_for
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.remarks import remarks_on
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Column, Definition
from dkde_node._model.offered import Offered
from dkde_node._protocol.fitting import Capacity
from dkde_node._protocol.streams import SharedStream, SharedStreams

SIZING = Sizing(32, "balanced")
PLAIN = Definition((Column("ms"),))
LOG = Definition((Column("ms", scale="log"),), window_s=60)


def around(now=0.0, *heard):
    streams = [SharedStream("s", definition, revision, {}) for definition, revision in heard]
    return Surroundings(now, SIZING, 5, (SharedStreams(streams),))


def fed(stream, values, now=0.0, labels=None):
    rows = np.reshape(values, (len(values), -1)).astype(float)
    batch = Batch(rows, labels, None)
    return ingest(stream.at(now), Offered(rows.shape[1]), [batch], Holdings(), around(now)).stream


def test_a_row_stays_for_one_window_and_at_most_a_tenth_more():
    stream = LocalStream("s", replace_window(PLAIN, 100), SIZING)
    for second in range(500):
        stream = fed(stream, [second], now=second)
        oldest = stream.summaries[None].minimum[0]
        assert max(second - 110, 0) <= oldest <= max(second - 99, 0)
        assert stream.summaries[None].count == pytest.approx(second - oldest + 1)
        assert len(stream.slices) <= limits.WINDOW_SLICES + 1
    assert stream.at(598.9).summaries
    assert not stream.at(599).summaries


def replace_window(definition, window_s):
    return Definition(definition.columns, window_s=window_s)


def test_no_mixture_grows_past_m_however_many_rows_arrive():
    rng, stream = np.random.default_rng(0), LocalStream("s", replace_window(PLAIN, 50), SIZING)
    for second in range(100):
        stream = fed(stream, rng.normal(size=500), now=second)
    kept = [stream.summaries, stream.prepare(), *(part.summaries for part in stream.slices)]
    assert max(len(summaries[None].kernels) for summaries in kept) == SIZING.kernels


def test_a_slice_that_takes_a_few_rows_at_a_time_grows_to_twice_m_and_shrinks_when_it_closes():
    rows = np.random.default_rng(0).normal(size=(400, 3))
    stream, largest = LocalStream("s", replace_window(PLAIN, 1000), SIZING), 0
    for second, few in enumerate(rows):
        stream = fed(stream, few, second, ["a", "b", "a"])
        largest = max(largest, stream.slices[-1].summaries.largest)
        assert all(part.summaries.largest <= SIZING.kernels for part in stream.slices[:-1])
        assert stream.shared.summaries.largest <= SIZING.kernels
    assert SIZING.kernels < largest < 2 * SIZING.kernels
    for label, own in (("a", rows[:, ::2]), ("b", rows[:, 1])):
        summary = stream.shared.summaries[label]
        mean, covariance = summary.kernels.moments()
        found = summary.count, mean[0], covariance[0, 0], *summary.minimum, *summary.maximum
        assert found == pytest.approx((own.size, own.mean(), own.var(), own.min(), own.max()))


def test_a_stream_shares_the_very_same_value_until_its_rows_or_its_definition_change():
    windowed = replace_window(PLAIN, 100)
    held = define(Holdings(), "s", windowed, around()).streams["s"]
    held = fed(fed(held, range(100), 0), range(100), 50)
    holdings, shared = Holdings({"s": held}), held.shared
    for same in (
        holdings.at(99),
        holdings.by_wall_clock(1e9),
        define(holdings, "s", windowed, around(60, (windowed, 1))),
        define(holdings, "other", PLAIN, around()),
        holdings.with_stream(fed(held, [np.nan], 60)),
    ):
        assert same.streams["s"].shared is shared
    longer = define(holdings, "s", replace_window(PLAIN, 200), around(60)).streams["s"]
    assert (longer.shared.definition.window_s, longer.shared.revision) == (200, 2)
    assert [other.shared.count for other in (held.at(101), fed(held, [1], 60))] == [100, 201]


def test_only_labels_that_are_new_to_the_cluster_need_room_in_it():
    sizing = replace(SIZING, capacity=Capacity(streams=3, labels=4, mixtures=5))

    def stream(name, labels):
        return fed(LocalStream(name, PLAIN, sizing), [1] * len(labels), 0, list(labels))

    holdings = Holdings({"s": stream("s", "a"), "t": stream("t", "x")})
    heard = SharedStreams([stream("s", "ab").shared, stream("t", "xy").shared])
    batch = Batch(np.arange(6.0)[:, None], list("cdbadc"), None)
    near = Surroundings(0, sizing, 5, (heard,))
    intake = ingest(holdings.streams["s"], Offered(1), [batch], holdings, near)
    values = {label: s.kernels.means[:, 0].tolist() for label, s in intake.stream.summaries.items()}
    assert values == {"a": [1, 3], "b": [2], "c": [0, 5]}
    assert (intake.accepted, intake.reasons) == (4, {"too_many_labels": 2})


def test_slices_stay_few_when_the_window_keeps_growing():
    stream = LocalStream("s", PLAIN, SIZING)
    for step in range(60):
        stream = fed(replace(stream, definition=replace_window(PLAIN, 1.2**step)), [1], 1.2**step)
    assert stream.count > 2 * limits.WINDOW_SLICES >= len(stream.slices)


def test_a_label_that_has_left_the_window_frees_its_place():
    names = [str(n) for n in range(limits.MAX_LABELS)]
    stream = fed(LocalStream("s", replace_window(PLAIN, 10), SIZING), [1] * len(names), 0, names)
    assert "new" not in fed(stream, [1], 5, ["new"]).labels
    assert fed(stream, [1], 11, ["new"]).labels == {"new"}


def test_rows_taken_under_a_peers_mistaken_floor_hold_back_only_themselves_and_only_for_a_window():
    def with_floor(floor, revision, now):
        return around(now, (Definition(PLAIN.columns, "auto", 60, floor), revision))

    stream = fed(following(LocalStream("s", PLAIN, SIZING), with_floor(None, 1, 0)), range(1000))
    stream = fed(following(stream, with_floor(1e6, 2, 1)), [5], now=1)
    assert stream.shared.count == 0
    stream = fed(following(stream, with_floor(None, 3, 2)), range(500), now=30)
    assert stream.shared.count == pytest.approx(1500)
    assert "in no answer" in list(remarks_on(stream))[-1]
    assert (stream.at(62).shared.count, list(remarks_on(stream.at(62)))) == (pytest.approx(500), [])


def test_rows_that_replace_others_keep_their_floor():
    floored = Definition(PLAIN.columns, min_kernel_weight=10)
    stream = fed(LocalStream("s", floored, SIZING, revision=1), range(50))
    stream = fed(following(stream, around(0, (PLAIN, 2))).emptied(), range(50))
    assert stream.shared.summaries[None].kernels.weights.min() >= 10


def test_first_rows_adopt_the_clusters_definition():
    stream = stream_for(Holdings(), "s", Offered(1), around(0, (LOG, 3)))
    assert (stream.definition, stream.revision, stream.explicit) == (LOG, 3, False)


def test_first_rows_that_contradict_the_cluster_are_refused():
    with pytest.raises(InputError, match=r"has the columns \['ms'\], but the rows have \['s'\]"):
        stream_for(Holdings(), "s", Offered(1, ["s"]), around(0, (LOG, 3)))


def test_an_adopted_definition_follows_the_newest_and_an_explicit_one_stays():
    newer = around(0, (replace_window(LOG, 300), 4))
    adopted = LocalStream("s", LOG, SIZING, revision=3)
    assert following(adopted, newer).definition.window_s == 300
    assert following(replace(adopted, explicit=True), newer).definition.window_s == 60


def test_only_a_changed_definition_gets_a_new_revision():
    assert define(Holdings(), "s", LOG, around(0, (LOG, 3))).streams["s"].revision == 3
    changed = replace_window(LOG, 5)
    assert define(Holdings(), "s", changed, around(0, (LOG, 3))).streams["s"].revision == 4


def test_rows_that_just_beat_their_definition_move_under_it():
    values = np.random.default_rng(0).lognormal(3, 1, 5000)
    early = fed(stream_for(Holdings(), "s", Offered(1), around()), values)
    moved = following(early, around(1, (LOG, 1)))
    mean, covariance = moved.summaries[None].kernels.moments()
    assert (moved.definition, moved.count) == (LOG, pytest.approx(5000))
    assert mean == pytest.approx(np.log(values).mean(), abs=1e-3)
    assert covariance[0, 0] == pytest.approx(np.log(values).var(), rel=1e-2)


def test_rows_stay_as_they_are_if_they_are_old_or_do_not_fit():
    first = stream_for(Holdings(), "s", Offered(1), around())
    assert following(fed(first, [1, 2]), around(60, (LOG, 1))).revision == 0
    assert following(fed(first, [0, 2]), around(1, (LOG, 1))).revision == 0
