"""Queries by tag and by time, against numpy on the same rows."""

import numpy as np
import pytest
from scipy import stats

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError, NoDataError
from dkde_node._model.definition import Column, Definition
from tests.support.answering import Asker, asker
from tests.support.recorder import Recorder

START, DAY_S = 1_800_000_000.0, 86_400
LEVELS = [0.1, 0.5, 0.9, 0.99]
Q = ",".join(map(str, LEVELS))
ROW = np.dtype([("time", float), ("route", "U8"), ("version", "U2"), ("ms", float)])


def asking(recorder):
    asked = Asker(None)
    asked.subjects = recorder.subjects("s")
    return asked


def recording(**fields):
    recorder = Recorder(START)
    fields = {"tags": ("route", "version"), "history_s": 7 * DAY_S} | fields
    recorder.define("s", Definition((Column("ms"),), **fields))
    return recorder


def push(recorder, rng, count, times=None):
    rows = np.empty(count, ROW)
    rows["time"] = recorder.time if times is None else times
    rows["route"], rows["version"] = rng.choice(["/a", "/b"], count), rng.choice(["v1", ""], count)
    medians = (
        np.where(rows["route"] == "/a", 20, 300) * (1 + abs(rows["time"] - START) / 500) ** 0.5
    )
    rows["ms"] = rng.lognormal(np.log(medians), 0.5)
    tags = {name: rows[name].tolist() for name in ("route", "version")}
    assert recorder.push("s", rows["ms"], tags, times).accepted == count
    return rows


@pytest.fixture(scope="module")
def ten_minutes():
    recorder, rng, rows = recording(window_s=120), np.random.default_rng(5), []
    for _ in range(120):
        rows.append(push(recorder, rng, 2000))
        recorder.end_round()
    return asking(recorder), np.concatenate(rows)


def within(rows, span):
    return rows[(rows["time"] >= span["start"]) & (rows["time"] < span["end"])]


def assert_is_of(cell, rows, tolerance=0.01):
    assert cell["count"] == pytest.approx(len(rows))
    assert cell["values"] == pytest.approx(np.quantile(rows["ms"], LEVELS), rel=tolerance)


def test_a_query_without_a_span_covers_the_window(ten_minutes):
    asked, rows = ten_minutes
    answer = asked.get("/quantiles", q=Q)
    assert (answer["start"], answer["end"]) == (START + 480, START + 600)
    assert_is_of(answer, within(rows, answer))


@pytest.mark.parametrize(("last", "ago"), [(60, 0), (45, 33), (100, 400), (5000, 0)])
def test_an_answer_holds_just_the_rows_of_the_span_that_it_names(ten_minutes, last, ago):
    asked, rows = ten_minutes
    answer = asked.get("/quantiles", q=Q, last=last, ago=ago, **{"where.route": "/b"})
    slack_s = max(10, (last + ago) / 10)
    assert 0 <= START + 600 - ago - last - answer["start"] <= slack_s
    assert 0 <= answer["end"] - (START + 600 - ago) <= slack_s
    assert_is_of(answer, within(rows[rows["route"] == "/b"], answer))


def test_groups_and_their_steps_divide_the_rows(ten_minutes):
    asked, rows = ten_minutes
    answer = asked.get("/quantiles", q=Q, by="route,version", last=600, step=120)
    counts = [group["count"] for group in answer["groups"]]
    assert (len(counts), sum(counts), counts) == (4, len(rows), sorted(counts, reverse=True))
    for group in answer["groups"]:
        route, version = group["tags"]["route"], group["tags"]["version"] or ""
        own = rows[(rows["route"] == route) & (rows["version"] == version)]
        assert_is_of(group, own)
        assert len(group["steps"]) == 5
        for step in group["steps"]:
            assert_is_of(step, within(own, step))


def test_a_step_without_rows_has_no_values(ten_minutes):
    first, *_, last = ten_minutes[0].get("/quantiles", last=1200, step=300)["steps"]
    assert (first["count"], first["values"], last["count"]) == (0, None, 120_000)


def test_where_takes_any_of_several_values_and_the_lack_of_one(ten_minutes):
    asked, rows = ten_minutes
    where = {"where.route": ["/a", "/b", "/c"], "where.version": ""}
    assert_is_of(asked.get("/quantiles", q=Q, last=600, **where), rows[rows["version"] == ""])


def test_shares_and_means_are_broken_down_too(ten_minutes):
    asked, rows = ten_minutes
    shares = asked.get("/cdf", at="25,400", by="route", step=300, last=600)
    means = asked.get("", by="route", step=300, last=600)
    assert means["tags"]["version"] == {"v1": pytest.approx(sum(rows["version"] == "v1"))}
    for by_share, by_mean in zip(shares["groups"], means["groups"], strict=True):
        own = rows[rows["route"] == by_share["tags"]["route"]]
        for share, mean in zip(by_share["steps"], by_mean["steps"], strict=True):
            ms = within(own, share)["ms"]
            assert share["cdf"] == pytest.approx([np.mean(ms <= 25), np.mean(ms <= 400)], abs=2e-3)
            assert mean["mean"] == pytest.approx([ms.mean()], rel=1e-3)


def test_drift_against_the_past_is_that_of_the_two_spans(ten_minutes):
    asked, rows = ten_minutes
    answer = asked.get("/drift", against="past", ago=480, **{"where.route": "/a"})
    own = rows[rows["route"] == "/a"]
    sides = own[own["time"] >= START + 480]["ms"], own[own["time"] < START + 120]["ms"]
    assert answer["by_column"]["ms"] == pytest.approx(stats.ks_2samp(*sides).statistic, abs=0.005)


@pytest.mark.parametrize(
    ("path", "parameters", "error", "cause"),
    [
        ("/quantiles", {"where.rout": "/a"}, InputError, "its tags are 'route', 'version'"),
        ("/quantiles", {"by": "host"}, InputError, "names the tag 'host'"),
        ("/quantiles", {"where": "/a"}, InputError, "where.TAG"),
        ("/quantiles", {"where.route": "/z"}, NoDataError, "for these tags and this time"),
        ("/quantiles", {"last": "5m"}, InputError, "`last` must be a number"),
        ("/quantiles", {"last": "nan"}, InputError, "`last`"),
        ("/quantiles", {"last": 0}, InputError, "`last`"),
        ("/quantiles", {"ago": -1}, InputError, "`ago`"),
        ("/quantiles", {"ago": 8 * DAY_S}, InputError, "reaches back only"),
        ("/quantiles", {"step": 1, "last": DAY_S}, LimitError, "give a longer `step`"),
        ("/drift", {"against": "past"}, InputError, "needs `ago`"),
        ("/pdf", {"at": 1, "by": "route"}, InputError, "unknown parameter 'by'"),
    ],
)
def test_a_bad_tag_or_span_is_refused_with_its_cause(ten_minutes, path, parameters, error, cause):
    with pytest.raises(error, match=cause):
        ten_minutes[0].get(path, **parameters)


def test_a_stream_without_history_refuses_a_span():
    with pytest.raises(InputError, match="define it with `history_s`"):
        asker([1, 2, 3]).get("/quantiles", last=60)


def test_late_rows_go_by_their_own_time_and_leave_when_it_has_passed():
    recorder, rng = recording(history_s=2 * DAY_S), np.random.default_rng(6)
    rows = push(recorder, rng, 200_000, START - rng.uniform(0, 1.5 * DAY_S, 200_000))
    recorder.end_round()
    answer = asking(recorder).get("/quantiles", q=Q, ago=DAY_S, last=7200)
    assert_is_of(answer, within(rows, answer), 0.02)
    for _ in range(24):
        recorder.end_round(3600)
    answer = asking(recorder).get("/quantiles", q=Q)
    assert 0 <= START - DAY_S + 5 - answer["start"] <= 0.2 * DAY_S
    assert_is_of(answer, within(rows, answer))
    recorder.end_round(1.3 * DAY_S)
    assert not recorder.holdings.history.blocks


def test_a_flood_of_tag_values_counts_under_other_and_displaces_no_heavy_series():
    recorder, flood = recording(), 3 * limits.MAX_LABELS
    intake = recorder.push("s", np.ones(flood), {"route": [f"/user/{n}" for n in range(flood)]})
    assert (intake.accepted, intake.overflowed) == (flood, flood - limits.MAX_LABELS)
    recorder.push("s", np.full(50, 7), {"route": ["/late"] * 50})
    recorder.end_round()
    answer = asking(recorder).get("/quantiles", q=0.5, by="route")
    heaviest = [(group["tags"]["route"], group["values"]) for group in answer["groups"][:2]]
    assert heaviest == [("other", [1]), ("/late", [7])]
    assert sum(group["count"] for group in answer["groups"]) == flood + 50
    assert "'other'" in answer["warnings"][0]
