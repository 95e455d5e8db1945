"""Flags, codes, zeros and gaps, after kernels have merged and travelled, against the rows."""

import numpy as np
import pytest
from scipy import stats

from dkde_node import Mixture
from dkde_node._api.answers.subject import QueriedStream
from dkde_node._density.kernels.gaps import summarise_counted
from dkde_node._errors import NoDataError
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire import v1_streams
from dkde_node._protocol.wire.v2_streams import as_received
from tests.support import mixed_table
from tests.support.answering import Asker
from tests.support.mixed_table import NAMES, weather
from tests.support.recorder import Recorder


def pooled(rows, names, nodes=4, kernels=128):
    """Dealt to nodes, sent, added up and reduced."""
    columns = tuple(name if isinstance(name, Column) else Column(name) for name in names)
    definition, sent = Definition(columns, missing="keep"), []
    for own in np.array_split(rows, nodes):
        held = summarise_counted(columns, own, None, None, {None: len(own)}, 256, "balanced")
        stream = SharedStream("s", definition, 0, held).reduced(kernels, "balanced")
        sent.append(as_received(SharedStreams([stream])))
    (whole,) = SharedStreams.union(sent).all
    return whole.reduced(kernels, "balanced")


def asking(*arguments, **options):
    whole = pooled(*arguments, **options)
    return Asker(QueriedStream("s", whole.definition, whole.summaries))


@pytest.fixture(scope="module")
def table():
    rows = weather(np.random.default_rng(11), 20_000)
    return asking(rows, NAMES, kernels=256), rows


def test_each_columns_cdf_is_within_three_thousandths(table):
    assert max(mixed_table.cdf_errors(*table, NAMES)) < 0.003


def test_boxes_over_two_columns_are_close(table):
    errors = list(mixed_table.box_errors(*table, np.random.default_rng(0), each=2))
    assert np.quantile(errors, 0.9) < 0.03
    asked, rows = table
    box = {"upper": [32, None, 0, *[None] * 5]}
    freezing_and_dry = np.mean((rows[:, 0] <= 32) & (rows[:, 2] == 0))
    found = asked.post("/probability", box)["probability"]
    assert found == pytest.approx(freezing_and_dry, rel=0.03)


@pytest.mark.parametrize("sky", [0, 2, 3])
def test_a_condition_on_a_code_answers_for_its_rows(table, sky):
    asked, rows = table
    answer = asked.get("/quantiles", column="load", q="0.1,0.5,0.9", **{"given.sky": sky})
    truth = np.quantile(rows[rows[:, 5] == sky, 7], [0.1, 0.5, 0.9])
    assert answer["values"] == pytest.approx(truth, rel=0.03)
    assert "warnings" not in answer


def test_unsmoothed_draws_look_like_the_rows(table):
    asked, rows = table
    drawn = np.array(asked.get("/draw", n=20_000, seed=1, smooth="false")["samples"])
    for at in (1, 5, 6):
        assert {*drawn[:, at]} <= {*rows[:, at]}
    assert np.mean(drawn[:, 2] == 0) == pytest.approx(np.mean(rows[:, 2] == 0), abs=0.01)
    assert (rows.min(axis=0) <= drawn).all()
    assert (drawn <= rows.max(axis=0)).all()
    assert np.corrcoef(drawn.T) == pytest.approx(np.corrcoef(rows.T), abs=0.05)


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_a_value_in_half_of_the_rows_stays_a_step_beside_one_other_column(scale):
    rng = np.random.default_rng(1)
    rain = 0.3 + (rng.random(5000) < 0.5) * rng.exponential(2, 5000)
    asked = asking(np.column_stack([rng.normal(15, 8, 5000), rain]), ["t", Column("rain", scale)])
    found = asked.get("/cdf", column="rain", at="0.29999,0.3")["cdf"]
    assert found == pytest.approx([0, np.mean(rain == 0.3)], abs=1e-3)
    drawn = np.array(asked.get("/draw", n=4000, seed=1, smooth="false")["samples"])
    assert np.mean(drawn[:, 1] == 0.3) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("rows_each", [11, 3000])
def test_no_row_of_another_code_enters_a_condition(rows_each):
    rng, modes = np.random.default_rng(2), np.repeat([1, 2, 3, 9], [rows_each] * 3 + [6])
    watts = np.array([0, 100, 500, 900, *[0] * 5, 70])[modes] + rng.uniform(-5, 5, len(modes))
    asked = asking(np.column_stack([modes, watts]), ["mode", "watts"])
    for mode in (2, 9):
        found = asked.get("/quantiles", q="0,0.5,1", **{"given.mode": mode})["values"]
        assert found == pytest.approx(
            np.quantile(watts[modes == mode], [0, 0.5, 1], method="inverted_cdf"), abs=1.5
        )


def delays(rng, count):
    """A flag and a mostly zero cost, which both grow likelier with the delay."""
    delay = rng.normal(0, 1, count)
    is_late = delay + rng.normal(0, 1, count) > 0.5
    return np.column_stack([delay, is_late, is_late * rng.exponential(3, count)])


@pytest.mark.parametrize("codes", [0, 3], ids=["apart", "sharing kernels"])
@pytest.mark.parametrize("delay", [-1, 0.5, 1.5])
def test_repeated_values_stay_exact_given_a_continuous_column(delay, codes):
    rng = np.random.default_rng(8)
    rows = np.column_stack([rng.integers(0, 5, (20_000, codes)), delays(rng, 20_000)])
    asked = asking(rows, [*"abc"[:codes], "delay", "late", "cost"], kernels=256)
    given = {"given.delay": delay}
    on_time = pytest.approx(stats.norm.cdf(0.5 - delay), abs=0.1 if codes else 0.04)
    for column in ("late", "cost"):
        assert asked.get("/cdf", column=column, at=0, **given)["cdf"] == [on_time]
    box = {"upper": [*[None] * codes, 0, None]}
    assert asked.post("/probability", box, **given)["probability"] == on_time
    assert asked.get("/quantiles", column="late", q="0.02,0.99", **given)["values"] == [0, 1]
    drawn = np.array(asked.get("/draw", n=2000, seed=1, smooth="false", **given)["samples"])
    assert {*drawn[:, codes]} == {0, 1}
    (free,) = asked.get("/cdf", column="cost", at=0, **given)["cdf"]
    assert np.mean(drawn[:, -1] == 0) == pytest.approx(free, abs=0.03)


def test_a_condition_warns_when_the_codes_are_too_many_to_keep_apart():
    rows = np.random.default_rng(3).integers(0, 12, (20_000, 4)).astype(float)
    answer = asking(rows, "abcd").get("/quantiles", column="a", **{"given.d": 3})
    assert "too many combinations of codes" in answer["warnings"][0]


def test_a_mixture_of_samples_keeps_repeated_values():
    rows = weather(np.random.default_rng(4), 30_000)
    mixture = Mixture.from_samples(rows)
    assert mixture.cdf([0], column=2) == pytest.approx(np.mean(rows[:, 2] == 0), abs=1e-9)
    assert mixture.marginal(6).cdf([0, 0.99]) == pytest.approx([np.mean(rows[:, 6] == 0)] * 2)
    assert {*mixture.sample(2000, seed=0)[:, 6]} == {0, 1}
    assert mixture.covariance == pytest.approx(np.cov(rows.T, bias=True), rel=1e-9)


def with_gaps(rng, count):
    rows = weather(rng, count)
    rows[rng.random(rows.shape) < 0.25] = np.nan
    rows[: count // 4, 7] = np.nan  # one node never has this column
    return rows[~np.isnan(rows).all(axis=1)]


def assert_has_every_value(asked, rows):
    summary = asked.get("")
    assert summary["count"] == pytest.approx(len(rows))
    assert summary["column_counts"] == pytest.approx((~np.isnan(rows)).sum(axis=0))
    assert summary["mean"] == pytest.approx(np.nanmean(rows, axis=0))
    assert (summary["min"], summary["max"]) == ([*np.nanmin(rows, 0)], [*np.nanmax(rows, 0)])
    answer = asked.get("/quantiles", column="load", q="0.1,0.5,0.9")
    assert answer["count"] == pytest.approx(np.count_nonzero(~np.isnan(rows[:, 7])))
    assert answer["values"] == pytest.approx(np.nanquantile(rows[:, 7], [0.1, 0.5, 0.9]), rel=0.01)
    assert "warnings" not in answer
    assert "rows have gaps" in asked.get("/draw")["warnings"][0]


@pytest.mark.parametrize("count", [823, 40_000])
def test_a_row_with_gaps_counts_in_the_columns_that_it_has(count):
    rows = with_gaps(np.random.default_rng(5), count)
    assert_has_every_value(asking(rows, NAMES), rows)


def test_gaps_are_kept_through_a_history_and_its_groups():
    recorder, rows = Recorder(1_800_000_000.0), with_gaps(np.random.default_rng(6), 6000)
    columns, sites = tuple(map(Column, NAMES)), np.where(np.arange(len(rows)) < 1000, "x", "y")
    recorder.define("s", Definition(columns, tags=("site",), history_s=3600, missing="keep"))
    for own in np.array_split(np.arange(len(rows)), 30):
        recorder.push("s", rows[own], {"site": sites[own].tolist()})
        recorder.end_round()
    asked = Asker(None)
    asked.subjects = recorder.subjects("s")
    assert_has_every_value(asked, rows)
    (group,) = asked.get("/quantiles", column="load", q=0.5, by="site", step=60)["groups"]
    assert group["count"] == pytest.approx(np.count_nonzero(~np.isnan(rows[:, 7])))
    assert sum(step["count"] for step in group["steps"]) == pytest.approx(group["count"])
    reporting = asked.subjects("cluster")._replace(reports=lambda span: [])
    asked.subjects = lambda scope: reporting
    assert "warnings" not in asked.get("/odd-nodes")


def test_without_a_complete_row_there_are_columns_but_no_density():
    asked = asking(np.array([[1, np.nan, np.nan], [np.nan, 7, np.nan]] * 2), "abc", nodes=2)
    summary = asked.get("")
    assert (summary["count"], summary["mean"], summary["max"]) == (4, [1, 7, None], [1, 7, None])
    assert asked.get("/quantiles", column="b", q=0.5)["values"] == [7]
    with pytest.raises(NoDataError, match="no row has a value in column 'c'"):
        asked.get("/quantiles", column="c")
    with pytest.raises(NoDataError, match="no joint density"):
        asked.get("/pdf", at="1,7,0")


def test_the_first_wire_format_gets_the_complete_rows():
    rows = with_gaps(np.random.default_rng(7), 2000)
    (packed,) = v1_streams.pack_streams(SharedStreams([pooled(rows, NAMES)])).streams
    found = v1_streams._unpack_stream(packed)
    assert found.count == pytest.approx(np.count_nonzero(~np.isnan(rows).any(axis=1)))
