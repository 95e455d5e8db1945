"""What a site releases, holds back and tells, on a clock of its own."""

from dataclasses import replace

import numpy as np
import pytest

from dkde_node import _limits as limits
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.oddness import oddities
from dkde_node._errors import ConflictError, LimitError
from dkde_node._holdings import defining
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.remarks import remarks_on
from dkde_node._holdings.site import door
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Column, Definition
from dkde_node._model.offered import Offered
from dkde_node._model.series import key_of
from dkde_node._protocol.streams import SharedStream, SharedStreams

VALUE = (Column("value"),)
ROWS = np.random.default_rng(0).normal(50, 10, 300)


class Site:
    def __init__(self, columns=None, **fields):
        self.holdings = Holdings()
        self.around = Surroundings(1000.0, Sizing(256, "balanced", min_rows=10), 5.0)
        if columns:
            definition = Definition(columns, **fields)
            self.holdings = defining.define(self.holdings, "s", definition, self.around)

    @property
    def stream(self):
        return self.holdings.streams["s"]

    @property
    def sent(self):
        return self.stream.shared.summaries

    @property
    def counts(self):
        return {key: pytest.approx(own.count) for key, own in self.sent.items()}

    @property
    def remarks(self):
        return " | ".join(remarks_on(self.stream))

    def push(self, values, labels=None, weights=None, replacing=False, **more):
        values = np.reshape(values, (len(values), -1)).astype(float)
        batch = Batch(values, labels, weights, **more)
        offered = Offered(values.shape[1], tags=list(batch.tags))
        stream = defining.stream_for(self.holdings, "s", offered, self.around)
        stream = stream.emptied() if replacing else stream
        intake = ingest(stream, offered, [batch], self.holdings, self.around)
        self.holdings = self.holdings.with_stream(intake.stream, intake.parts, self.around.time)
        return intake

    def wait(self, seconds):
        self.around = replace(self.around, now=self.around.now + seconds)
        self.holdings = door.settled(self.holdings.at(self.around.now), self.around)

    def hear(self, definition):
        heard = SharedStreams([SharedStream("s", definition, self.stream.revision + 1, {})])
        around = replace(self.around, heard=(heard,))
        self.holdings = self.holdings.changed(lambda s: defining.following(s, around))


def test_a_push_leaves_whole_with_its_moments_in_kernels_of_ten_to_nineteen_rows():
    site = Site()
    site.push(ROWS[:105])
    kernels = site.sent[None].kernels
    mean, covariance = kernels.moments()
    assert kernels.weight == 105
    assert kernels.weights.min() >= 10
    assert kernels.weights.max() < 20
    assert [mean[0], covariance[0, 0]] == pytest.approx([ROWS[:105].mean(), ROWS[:105].var()])


def test_a_trickle_leaves_in_tens_and_its_stream_stays_unnamed_until_then():
    site, seen = Site(), []
    for value in ROWS[:25]:
        site.push([value])
        seen.append([stream.count for stream in site.holdings.shared().all])
    assert seen == [[]] * 9 + [[10]] * 10 + [[20]] * 6
    assert "5 row(s) of 's' wait" in site.remarks


def test_a_heavy_row_waits_for_others_as_heavy_and_survey_weights_count():
    site, weights = Site(), np.random.default_rng(1).lognormal(8, 0.7, 200)
    site.push(ROWS[:201], weights=np.append(weights, 1e9))
    assert site.counts == {None: weights.sum()}
    assert site.stream.waiting_count == 1
    site.push(ROWS[201:210], weights=np.full(9, 1e9))
    assert site.counts == {None: weights.sum() + 1e10}


@pytest.mark.parametrize(("counts", "sent"), [([10], 10), ([4, 5], 0), ([0.5] * 19, 0)])
def test_a_count_stands_for_so_many_rows(counts, sent):
    site = Site()
    site.push(ROWS[: len(counts)], counts=np.array(counts, float))
    assert site.sent.count == sent


def test_small_groups_of_a_file_lose_their_tags_and_then_their_label():
    site = Site(VALUE, tags=("ward",))
    labels = ["flu"] * 32 + ["rare"] * 6 + ["rarer"] * 5
    wards = ["a"] * 20 + ["b"] * 7 + ["c"] * 5 + ["a"] * 11
    assert site.push(ROWS[:43], labels, tags={"ward": wards}).pooled == 23
    assert site.counts == {key_of("flu", [("ward", "a")]): 20, "flu": 12, None: 11}


def test_a_trickle_keeps_its_labels_until_it_has_waited_too_long():
    site = Site(VALUE, window_s=400)
    for at, label in enumerate("ab" * 8 + "aac"):
        site.push([ROWS[at]], [label])
    site.push([1.0], ["d"])
    site.wait(99)
    assert site.counts == {"a": 10}
    site.wait(2)
    assert site.counts == {"a": 10, None: 10}
    assert "10 row(s) of 's' from this" in site.remarks


def test_rows_that_outlive_their_window_as_they_wait_never_leave():
    site = Site(VALUE, window_s=100)
    site.push(ROWS[:6])
    site.wait(101)
    site.push(ROWS[6:12])
    assert not site.sent
    assert "6 row(s) of 's' grew too old" in site.remarks


def test_history_takes_each_atom_at_the_time_of_its_rows():
    site, times = Site(VALUE, history_s=900), np.repeat([305.0, 651, 658, 991], [30, 4, 6, 12])
    parts = site.push(ROWS[:52], times=times).parts
    assert [part.packed.count for part in parts] == [30, 10, 12]
    assert all(
        p.slot.start <= at < p.slot.end for p, at in zip(parts, (305, 655, 991), strict=True)
    )


def test_rows_with_gaps_leave_only_with_enough_of_their_own_pattern():
    site, rows = Site((Column("a"), Column("b")), missing="keep"), ROWS.reshape(-1, 2).copy()
    rows[:12, 0] = rows[12:15, 1] = np.nan
    site.push(rows)
    assert [margin.count for margin in site.sent[None].margins] == [135, 147, 12]


def test_an_atom_of_a_periodic_column_may_lie_across_the_seam():
    site = Site((Column("wind", period=360),))
    site.push([356, 357, 358, 359, 0, 1, 2, 3, 4, 5])
    kernels = site.sent[None].kernels
    assert [kernels.means.item(), kernels.covariances.item()] == pytest.approx([0.5, 8.25])


def kernels_of(site):
    kernels = site.sent[None].kernels
    return {*zip(kernels.weights.tolist(), kernels.means[:, 0].round(9).tolist(), strict=True)}


def test_a_replacement_keeps_the_earlier_atoms_until_it_differs_by_enough():
    site = Site()
    site.push(ROWS[:200])
    first = kernels_of(site)
    site.push(ROWS[3:204][::-1], replacing=True)
    assert kernels_of(site) == first
    assert "3 row(s) of 's' that a replacement" in site.remarks
    site.push(ROWS[:230], replacing=True)
    assert kernels_of(site) > first
    assert site.counts == {None: 230}
    assert not site.remarks
    site.push(ROWS[12:230], replacing=True)
    assert site.counts == {None: 218}
    assert site.sent[None].kernels.moments()[0][0] == pytest.approx(ROWS[12:230].mean())
    site.push(ROWS[230:], replacing=True)
    assert site.sent[None].kernels.moments()[0][0] == pytest.approx(ROWS[230:].mean())


def test_a_peers_definition_neither_deletes_waiting_rows_nor_finds_them():
    site = Site()
    site.push([-1, *ROWS[:5]])
    site.hear(Definition((Column("value", "log"),), window_s=10))
    assert site.stream.definition.columns[0].scale == "log"
    site.wait(50)
    site.hear(Definition((Column("value", "log"),)))
    site.push(ROWS[5:10])
    assert site.sent[None].kernels.means.item() == pytest.approx(np.log(ROWS[:10]).mean())
    assert site.stream.waiting_count == 1


def test_waiting_rows_keep_their_least_when_it_is_lowered():
    site = Site()
    site.push(ROWS[:4])
    site.around = replace(site.around, sizing=Sizing(256, "balanced", min_rows=3))
    site.push(ROWS[4:9])
    assert not site.sent
    site.push(ROWS[9:10])
    site.push(ROWS[10:13])
    assert sorted(site.sent[None].kernels.weights) == [3, 10]


def test_the_limits_of_a_site_refuse_with_their_cause(monkeypatch):
    monkeypatch.setattr(limits, "MAX_WAITING_ROWS", 5)
    monkeypatch.setattr(limits, "MAX_SITE_ROWS", 100)
    site = Site()
    with pytest.raises(LimitError, match="6 rows of stream 's' would wait"):
        site.push(ROWS[:6])
    with pytest.raises(LimitError, match="at most 100 rows"):
        site.push(ROWS[:101])
    site.push(ROWS[:60])
    site.push(ROWS[60:120])
    with pytest.raises(ConflictError, match="too many to tell"):
        site.push(ROWS[:60], replacing=True)


def test_a_site_reports_no_odd_range_of_fewer_rows():
    rng = np.random.default_rng(2)
    own = np.append(rng.normal(size=92), rng.normal(9, 0.1, 8))
    ours, whole = (
        Summaries.of({None: Summary.of_rows(VALUE, rows[:, None], None, 256)})
        for rows in (own, np.append(own, rng.normal(size=7900)))
    )
    assert [round(one.share * one.count) for one in oddities(ours, whole, VALUE)] == [8]
    assert all(one.share * one.count >= 10 for one in oddities(ours, whole, VALUE, min_rows=10))
