"""Gzip, Parquet and Excel."""

import gzip
import io
import sys
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.reading import open_table
from tests.support.formats import FORMATS, parquet, workbook, written
from tests.support.tables import read

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)
SMALL = {"site": ["a", "é", "a"], "x": [1.5, None, -3e-7], "n": [1, 2, 3]}


def times(data, **options):
    table = open_table(io.BytesIO(data), ReadOptions(**options), name="file")
    return [t - NOON.timestamp() for batch in table.batches() for t in batch.times]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_same_rows(format, pack):
    if format == "csv.gz":
        pack = bytes
    got = read(pack(written(SMALL, format)), label="site")
    assert got[:3] == (("x", "n"), [[1.5, 1], [None, 2], [-3e-7, 3]], SMALL["site"])


@pytest.mark.parametrize("format", ["csv.gz", "parquet", "xlsx"])
def test_a_file_that_is_cut_short_or_spoilt_is_refused_or_read_whole(format):
    data = written({"x": list(range(300))}, format)
    with pytest.raises(InputError, match="again"):
        read(data[: len(data) // 2])
    for place in range(12, len(data), len(data) // 25):
        try:
            got = read(data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :])
        except InputError:
            continue
        assert len(got.rows) == 300


def test_gzip_files_may_be_joined():
    assert read(gzip.compress(b"a,b\n1,2\n") + gzip.compress(b"b,a\n4,3\n")).rows == [
        [1, 2],
        [3, 4],
    ]


def test_a_small_file_that_inflates_past_the_limit_is_refused_before_any_row_is_read():
    bulk = b"1\n" * (limits.FREE_INFLATION_BYTES // 2 + 1)
    book = io.BytesIO(workbook([["x"], [1]]))
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", bulk)
    run = parquet({"x": np.zeros(limits.FREE_INFLATION_BYTES // 8 + 1, np.int8)})
    for data in (gzip.compress(bulk, 6), book.getvalue(), run):
        with pytest.raises(LimitError, match="inflates to over 200 times"):
            open_table(io.BytesIO(data), ReadOptions(), name="file")


def test_a_json_array_past_its_limit_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_ARRAY_BYTES", 100)
    with pytest.raises(LimitError, match="jq -c"):
        read(written({"x": list(range(50))}, "json"))


@pytest.mark.parametrize(("format", "module"), [("parquet", "pyarrow"), ("xlsx", "openpyxl")])
def test_without_the_extra_the_message_says_how_to_install_it(format, module, monkeypatch):
    data = written(SMALL, format)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"pip install 'dkde-node\[tables\]'"):
        read(data)


@pytest.mark.parametrize(
    ("start", "remedy"), [(b"\xd0\xcf\x11\xe0\xa1", "save it as .xlsx"), (b"\xfd7zXZ\0", "xzcat")]
)
def test_a_format_that_is_not_read_is_named(start, remedy):
    with pytest.raises(InputError, match=remedy):
        read(start + bytes(50))


def test_a_sheet_may_have_a_title_gaps_and_a_total_and_notes_give_its_own_row_numbers():
    rows = [["Meters,\nMarch"], [], [None, "site", "kwh"], [None, "a", 1.125], [None, "b", "2"]]
    got = read(workbook([*rows, [None, "c", "#DIV/0!"], [None, "Total", 3.125]]))
    assert got[:2] == (("kwh",), [[1.125], [2], [None], [None]])
    assert "totals, rejected (--keep-totals reads them): 1, first on row 7" in got.notes


def test_a_decimal_mark_is_for_a_sheets_text_and_leaves_its_numbers_alone():
    assert read(workbook([["x"], [1.234], ["1.234,5"]]), decimal=",").rows == [[1.234], [1234.5]]


def test_the_first_sheet_is_read_with_a_note_unless_another_is_chosen():
    data = workbook([["x"], [1]], Later=[["x"], [2]])
    assert read(data).rows == [[1]]
    assert "--sheet chooses among 'Later'" in read(data).notes
    assert read(data, sheet="later").rows == read(data, sheet="2").rows == [[2]]
    with pytest.raises(InputError, match="the sheets are 'Sheet', 'Later'"):
        read(data, sheet="other")


def test_a_cover_sheet_is_passed_over_and_an_error_names_the_sheet():
    data = workbook([["Read me"]], Data=[["x"], [2]])
    assert read(data).rows == [[2]]
    with pytest.raises(InputError, match=r"no column 'y'.*the sheet 'Data' is read"):
        read(data, columns=("y",))


def test_a_cell_in_the_far_corner_of_a_sheet_costs_no_memory():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["XFD20000"] = "x", 1, 2
    book.save(saved := io.BytesIO())
    with pytest.raises(LimitError, match="row 20000 brings the table to 16,384 columns"):
        read(saved.getvalue())


def test_a_sheets_dates_need_a_zone():
    naive = NOON.replace(tzinfo=None)
    data = workbook([["at", "day", "hour", "x"], [naive, naive.date(), time(13, 30), 1]])
    with pytest.raises(InputError, match="have no zone"):
        times(data, time=("at",))
    assert times(data, time=("at",), timezone="+01:00") == [-3600]
    assert times(data, time=("at",), timezone="UTC", time_format="%d.%m.%Y") == [0]
    assert times(data, time=("day", "hour"), timezone="UTC") == [5400]


def test_a_spreadsheets_count_of_days_is_read_only_when_asked_for():
    data = b"at,x\n46095.5,1\n46095.75,2\n"
    with pytest.raises(InputError, match="excel"):
        times(data, time=("at",), timezone="UTC")
    with pytest.raises(InputError, match="have no zone"):
        times(data, time=("at",), time_format="excel")
    assert times(data, time=("at",), time_format="excel", timezone="UTC") == [0, 6 * 3600]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_parquets_times_keep_their_zone_or_need_one(unit):
    moments = [NOON + timedelta(seconds=0.25)]
    zoned = pa.array(moments, pa.timestamp(unit, "Asia/Tokyo"))
    naive = pa.array(moments, pa.timestamp(unit))
    data = parquet({"zoned": zoned, "naive": naive, "day": [date(2026, 3, 14)], "x": [1]})
    assert times(data, time=("zoned",)) == times(data, time=("zoned",), timezone="+05:00") == [0.25]
    with pytest.raises(InputError, match=r"row 1: .* have no zone"):
        times(data, time=("naive",))
    assert times(data, time=("naive",), timezone="-01:00") == [3600.25]
    assert times(data, time=("day",), timezone="UTC") == [-12 * 3600]


def test_parquets_own_types_are_read_for_what_they_mean():
    data = parquet(
        {
            "__index_level_0__": [7, 9],
            "price": [Decimal("1.25"), None],
            "took": pa.array([5, 6], pa.duration("ms")),
            "env": [{"t": 20.5, "room": {"id": "a"}}, None],
            "list": [[1], [2]],
            "flag": [True, False],
            "kind": pa.array([b"x", None]).dictionary_encode(),
        }
    )
    got = read(data, label="env.room.id")
    assert got[:3] == (("price", "took", "env.t"), [[1.25, 5, 20.5], [None, 6, None]], ["a", None])
    assert "the unit 'ms' is dropped from column 'took'" in got.notes
    assert read(data, label="kind").labels == ["x", None]


def test_parquet_gives_every_row_once_across_its_groups():
    numbers = list(range(25_000))
    table = pa.table({"x": numbers, "s": [f"s{n % 11_000}" for n in numbers]})
    pq.write_table(table, saved := io.BytesIO(), row_group_size=12_000)
    got = read(saved.getvalue(), label="s")
    assert (got.rows, got.labels) == ([[n] for n in numbers], table["s"].to_pylist())
