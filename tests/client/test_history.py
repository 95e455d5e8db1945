import asyncio
import time
import warnings
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from dkde_node import AnswerWarning, AsyncClient, Breakdown, Client, InputError, Snapshot
from tests.support.nodes import Cluster, wait_for
from tests.support.recorded import in_history, recorded_calls

pytestmark = [pytest.mark.processes, pytest.mark.xdist_group("client history")]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("history")) as nodes:
        yield nodes.start()


@pytest.fixture(scope="module")
def rows():
    return recorded_calls()


@pytest.fixture(scope="module")
def calls(node, rows):
    with Client(node.url) as client:
        stream = client.stream("calls")
        stream.define("ms", tags=["route", "status"], history_s=timedelta(days=1))
        zoned = pd.to_datetime(rows["at"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
        stream.push(rows.assign(at=zoned), tags=["route", "status"], times="at")
        in_history(node, "calls")
        yield stream


def test_where_picks_one_value_or_any_of_several(calls, rows):
    wanted = rows[(rows.route == "/b") & (rows.status == 500)].ms
    for where in ({"route": "/b", "status": 500}, {"route": {"/b", "/c"}, "status": np.r_[500.0]}):
        assert calls.summary(where=where).count == pytest.approx(len(wanted))
        assert calls.quantiles(0.9, where=where) == pytest.approx(wanted.quantile(0.9), rel=0.02)
    with pytest.raises(InputError, match="no value"):
        calls.quantiles(0.5, where={"route": []})


def test_last_and_ago_pick_a_span(calls, rows):
    found = calls.summary(last=timedelta(minutes=3), ago=np.timedelta64(2, "m"))
    assert 180 <= found.end - found.start <= 300
    assert found.count == pytest.approx(rows["at"].between(found.start, found.end, "left").sum())


def test_groups_and_steps_make_a_data_frame(calls, rows):
    table = calls.quantiles([0.5, 0.9], by="route", step=60, last=900)
    frame = table.to_frame()
    assert list(frame) == ["route", "start", "end", "count", "p50", "p90"]
    assert frame[frame["count"] == 0].p50.isna().all()
    minutes = pd.to_datetime(rows["at"] // 60 * 60, unit="s", utc=True)
    expected = rows.groupby(["route", minutes]).ms
    filled = frame[frame["count"] > 0].set_index(["route", "start"])
    assert filled["count"].to_dict() == pytest.approx(expected.size().to_dict())
    assert filled.p50.to_dict() == pytest.approx(expected.median().to_dict(), rel=0.02)


def test_shares_and_means_come_by_group_too(calls, rows):
    groups = rows.groupby("route").ms
    shares = calls.cdf(50, by=["route"])
    assert shares["cdf(50)"] == pytest.approx([(ms <= 50).mean() for _, ms in groups], abs=0.01)
    means = Breakdown.of(calls.summary(by="route"))
    assert means["mean(ms)"] == pytest.approx(groups.mean().tolist(), rel=1e-3)


def test_a_snapshot_of_a_span_answers_where_and_by_offline(calls, rows, tmp_path):
    calls.snapshot(last=420, where={"status": 200}).save(tmp_path / "saved.json")
    saved = Snapshot.load(tmp_path / "saved.json")
    kept = rows[(rows["at"] >= saved.summary().start) & (rows.status == 200)].groupby("route").ms
    assert saved.quantiles(0.5, by="route")["p50"] == pytest.approx(kept.median().values, rel=0.02)
    assert saved.summary(where={"route": "/b"}).count == pytest.approx(kept.size()["/b"])
    with pytest.raises(InputError, match="holds no times"):
        saved.quantiles(0.5, last=60)


def test_the_awaiting_client_compares_with_the_past_and_looks_for_odd_nodes(node, calls):
    async def ask():
        async with AsyncClient(node.url) as client:
            stream = client.stream("calls")
            drift = await stream.drift("past", ago=360, last=360, where={"route": "/a"})
            return drift, await stream.odd_nodes(last=600)

    drift, odd = asyncio.run(ask())
    assert drift.by_column["ms"] > 0.5
    assert odd.odd_nodes == []


def test_every_form_of_time_lands_in_its_minute(node, stream):
    then = time.time() // 60 * 60 - 595
    moment = datetime.fromtimestamp(then, timezone(timedelta(hours=-7)))
    exact = np.datetime64(int(then), "s")
    stream.define("ms", history_s=3_600)
    for one in (then, moment, moment.isoformat(), exact, pd.Timestamp(moment)):
        for times in (one, [one], np.array([one]), pd.Series([one])):
            assert stream.push([1], times=times).accepted == 1
    in_history(node, stream.name, 20)
    table = stream.quantiles(0.5, step=60)
    assert table["start"][table["count"] > 0].tolist() == [then - 5]


def test_bad_times_reject_their_rows_and_a_time_without_a_zone_is_refused(stream):
    stream.define("ms", history_s=3_600)
    now = datetime.now(UTC)
    times = [now, None, pd.NaT, "noon", now + timedelta(hours=1), now - timedelta(hours=2)]
    reasons = stream.push(range(6), times=times).reasons
    assert reasons == {"bad_time": 3, "in_future": 1, "too_old": 1}
    for given, cause in (
        ({"times": [datetime.now()]}, "no zone"),
        ({"times": "at"}, "no column 'at'"),
        ({"times": [now, now]}, "2 `times` for 1 rows"),
        ({"tags": {"route": ["/a", "/b"]}}, "2 values of the tag 'route'"),
        ({"tags": np.array(["/a"])}, "needs their names"),
    ):
        with pytest.raises(InputError, match=cause):
            stream.push([1], **given)


def test_tags_follow_their_rows_through_a_long_push_and_may_be_named_like_a_figure(stream):
    values = np.arange(60_000)
    stream.push(values, tags={"count": np.where(values < 55_000, "low", None), "host": "a"})
    table = stream.quantiles(0, by="count,host", scope="local")
    assert {name: column.tolist() for name, column in table.items()} == {
        "tag_count": ["low", None],
        "host": ["a", "a"],
        "count": [55_000, 5_000],
        "p0": [0, 55_000],
    }
    assert stream.summary(where={"count": None}, scope="local").min == [55_000]


def test_a_bare_array_comes_with_the_answers_warning_also_from_a_snapshot(stream):
    receipt = stream.push([1, 2], tags={"path": ["/a", "x" * 500]})
    assert "'other'" in receipt.notes[0]
    for source in (stream, stream.snapshot(scope="local")):
        with pytest.warns(AnswerWarning, match="may lack rows") as caught:
            source.quantiles(0.5, where={"path": "/a"}, scope="local")
        assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert stream.query("quantiles", where={"path": "/a"}, scope="local").warnings


def test_delete_everywhere_ends_the_history(node, client, stream):
    stream.define("ms", history_s=3_600)
    stream.push([1, 2])
    in_history(node, stream.name, 2)
    stream.delete(everywhere=True)
    wait_for(lambda: stream.name not in [known.name for known in client.streams()])
    client.stream("plain").push([3])
    with pytest.raises(InputError, match="has none"):
        client.stream("plain").delete(everywhere=True)
