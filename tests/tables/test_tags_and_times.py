import io
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from dkde_node._errors import InputError
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.reading import open_table

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC).timestamp()


def read(text, **options):
    table = open_table(io.BytesIO(text.encode()), ReadOptions.as_written(**options), name="file")
    (batch,) = table.batches()
    return table, batch


def times(*cells, **options):
    table, batch = read(
        "ms\tat\n" + "".join(f"1\t{cell}\n" for cell in cells), time="at", **options
    )
    return batch.times.tolist(), "\n".join(table.notes)


@pytest.mark.parametrize(
    ("cell", "options", "late_s"),
    [
        ("2026-03-14T12:00:00Z", {}, 0),
        ("2026-03-14t12:00:00z", {}, 0),
        ("2026-03-14 13:00:00+01:00", {}, 0),
        ("2026-03-14 07:00:00.25-05", {}, 0.25),
        ("2026-03-14 13:00:00,5 +0100", {}, 0.5),
        ("2026-03-14 13:00:00.125000001 +0100 CET", {}, 0.125),
        ("2026/03/14 12:00 UTC", {}, 0),
        ("20260314T120000Z", {}, 0),
        ("2026-03-14T12:00:00Z", {"timezone": "Asia/Tokyo"}, 0),
        ("2026-03-14 13:00", {"timezone": "Europe/Berlin"}, 0),
        ("2026-03-14 08:00", {"timezone": "America/New_York"}, 0),
        ("2026-03-14 17:30", {"timezone": "+05:30"}, 0),
        ("1773489600", {}, 0),
        ("1773489600,5", {}, 0.5),
        ("1,773,489,600", {}, 0),
        ("1.773489600000000000e+09", {}, 0),
        ("1773489600250", {}, 0.25),
        ("1773489600250000", {}, 0.25),
        ("1773489600250000000", {}, 0.25),
        ("5000", {"time_format": "ms"}, 5 - NOON),
        ("14.03.2026 12:00", {"time_format": "%d.%m.%Y %R", "timezone": "utc"}, 0),
        ("3/14/26 12:00 PM", {"time_format": "%m/%d/%y %I:%M %p", "timezone": "UTC"}, 0),
        ("20260314120000", {"time_format": "%Y%m%d%H%M%S", "timezone": "UTC"}, 0),
        ("14/Mar/2026:13:00:00 +0100", {"time_format": "%d/%b/%Y:%T %z"}, 0),
    ],
)
def test_a_time_is_read_as_people_write_it(cell, options, late_s):
    assert times(cell, cell, **options) == (pytest.approx([NOON + late_s] * 2, abs=1e-3), "")


def test_local_is_the_zone_of_the_machine(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "XXX-9")
        time.tzset()
        found = times("2026-03-14 21:00", timezone="local")
    time.tzset()
    assert found == ([NOON], "")


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [
        (["2026-03-14 12:00:00"], "no zone.*--timezone"),
        (["2026-03-14 12:00:00 CST"], "--time-format"),
        (["01/02/2026 12:00"], "day or the month first.*'%d/%m/%Y %H:%M' or .*'%m/%d/%Y %H:%M'"),
        (["01.02.2026", "13.02.2026"], "fit --time-format '%d.%m.%Y', and give its --timezone$"),
        (["14/Mar/2026:13:00:00 +0100"], "fit --time-format '%d/%b/%Y:%H:%M:%S %z'$"),
        (["46095.5"], "no Unix time"),
        (["20260314120000"], "no Unix time"),
        (["1.77349E+12"], "lost digits"),
    ],
)
def test_times_that_need_a_guess_stop_the_reading_with_line_and_remedy(cells, remedy):
    with pytest.raises(InputError, match=f"line 2: .*{remedy}"):
        times(*cells)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("", "are missing"),
        ("NA", "are missing"),
        ("soon", "neither RFC 3339"),
        ("2026-02-30 12:00", "neither RFC 3339"),
        ("2026-10-25 02:30", "twice or never"),
        ("2026-03-29 02:30", "twice or never"),
    ],
)
def test_one_bad_time_spoils_only_its_row(cell, cause):
    found, notes = times("2026-03-14 13:00", cell, "2026-03-14 13:00", timezone="Europe/Berlin")
    np.testing.assert_equal(found, [NOON, np.nan, NOON])
    assert cause in notes
    assert "1, first on line 3" in notes


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timezone": "Mars/Olympus"}, "--timezone"),
        ({"timezone": "Europe"}, "--timezone"),
        ({"timezone": ""}, "--timezone"),
        ({"time_format": "yyyy-mm-dd"}, "a pattern such as"),
        ({"time_format": "%Y %Y"}, "a pattern such as"),
        ({"time_format": "%b %d %T"}, "no year"),
        ({"time_format": "%F %T %Z"}, "zones share names"),
        ({"time_format": "%F %I:%M"}, "without %p"),
        ({"time": None, "timezone": "UTC"}, "need a column"),
        ({"tag": ["host"]}, "--tag: 'host'"),
        ({"tags": "route", "tag": ["route=/a"]}, "'route' twice"),
        ({"tags": "path"}, "no column 'path'"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        read("ms,route,at\n1,/a,1773489600\n", **{"time": "at"} | options)


def test_a_time_may_be_spread_over_columns():
    text = "Date;Time;T\n14/03/2026;12.00.00;13,6\n"
    table, batch = read(text, time="Date,Time", time_format="%d/%m/%Y %H.%M.%S", timezone="UTC")
    assert (table.columns, batch.values.tolist(), batch.times.tolist()) == (
        ("T",),
        [[13.6]],
        [NOON],
    )


@pytest.mark.parametrize(
    "text",
    [
        "at;ms;status;version\n1773489600;1,5;200;1.0\n1773489600;2,5;;NA\n",
        '{"at": 1773489600, "ms": 1.5, "status": 200, "version": "1.0"}\n'
        '{"at": "2026-03-14T12:00:00Z", "ms": 2.5, "version": "NA"}\n',
    ],
)
def test_tags_stay_as_written_and_neither_they_nor_the_time_are_data(text):
    table, batch = read(text, tags="status,version", tag=["host=a=b"], time="at")
    assert (table.columns, batch.values.tolist()) == (("ms",), [[1.5], [2.5]])
    assert batch.tags == {"status": ["200", None], "version": ["1.0", "NA"], "host": ["a=b"] * 2}
    assert (batch.times.tolist(), table.notes) == ([NOON] * 2, [])


def test_tags_and_times_stay_with_their_rows_across_batches():
    text = "n,kind,at\n" + "".join(f"{n},k{n % 7},{NOON + n:.0f}\n" for n in range(5_000))
    options = ReadOptions.as_written(tags="kind", time="at")
    batches = list(open_table(io.BytesIO(text.encode()), options, name="file").batches(777))
    assert sum(map(len, batches)) == 5_000
    for batch in batches:
        assert batch.tags["kind"] == [f"k{n % 7:.0f}" for n in batch.values[:, 0]]
        assert (batch.times == NOON + batch.values[:, 0]).all()
