import numpy as np
import pytest

from dkde_node._errors import InputError
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.reading import read_table
from tests.support.tables import read

CLEAN = "site,temp,load\nZürich,21.5,1234.5\nsouth,-3.25,987\nnorth,0.125,15020\n"
ROWS = [[21.5, 1234.5], [-3.25, 987], [0.125, 15020]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "    "),
    "padded": CLEAN.replace(",", " , "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234").replace("15020", "15.020"),
    "thousands spaces": GERMAN.replace("1234", "1\u202f234").replace("15020", "15\xa0020"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("15020", '"15,020"'),
    "typeset minus": CLEAN.replace("-", "−"),
    "minus in brackets": CLEAN.replace("-3.25", "(3.25)"),
    "minus at the end": GERMAN.replace("-3,25", "3,25-"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16-le mark": ("\ufeff" + CLEAN.replace(",", "\t")).encode("utf-16-le"),
    "utf-16-be mark": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "separator hint": "sep=;\n" + GERMAN,
    "titles": "Readings, March 2024\nExported by the logger\n\n" + CLEAN,
    "padded title": "Readings;;\n;;\n" + GERMAN,
    "comments": "# logger 2\n" + CLEAN.replace("south", "# restarted\nsouth"),
    "commented header": "# " + CLEAN.replace(",", " "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty last columns": GERMAN.replace("\n", ";;\n"),
    "upper-case header": CLEAN.replace("site,temp,load", "SITE,Temp,LOAD"),
}


@pytest.mark.parametrize("columns", [(), ("temp", "load"), ("2", "3")])
@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_saved_reads_like_the_clean_one(form, columns):
    got = read(SAVED[form], columns=columns, label="1" if "2" in columns else "site")
    assert got.rows == ROWS
    assert got.labels == ["Zürich", "south", "north"]
    assert [name.lower() for name in got.columns] == ["temp", "load"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("7", [[7]]),
        ("1.5\n\n-2e3\n.5\n", [[1.5], [-2000], [0.5]]),
        ("1.5 2\n3\t4\n", [[1.5, 2], [3, 4]]),
        ("1.5,2\n3,4\n", [[1.5, 2], [3, 4]]),
        ("NA\n1\n2\n", [[None], [1], [2]]),
    ],
)
def test_plain_numbers_have_no_names_and_keep_their_first_row(text, rows):
    assert read(text)[:2] == (None, rows)


@pytest.mark.parametrize(
    "cell", ["", "NA", "n/a", "NaN", "null", "None", "-", "?", "***", "#N/A", "#DIV/0!", "\\N"]
)
def test_usual_spellings_of_missing_keep_their_row_and_need_no_note(cell):
    got = read(f"a,b\n{cell},1\n2.5,2\n{cell},3\n")
    assert (got.rows, got.notes) == ([[None, 1], [2.5, 2], [None, 3]], "")


def test_a_further_missing_value_matches_by_value_or_by_word():
    got = read("a;b\n-200,0;1\n2,5;off\n-200;OFF\n", missing=("-200", "off"))
    assert (got.rows, got.notes) == ([[None, 1], [2.5, None], [None, None]], "")


@pytest.mark.parametrize(
    ("line", "row", "note"),
    [
        ("x,about 3,4", [None, 4], "unreadable cells in column 'a'"),
        ("x,1_0,4", [None, 4], "unreadable cells in column 'a'"),
        ("x,3", [3, None], "short rows"),
        ("x,3,4,5", [None, None], "do not have 3 cells"),
        ("Total,30,40", [None, None], "--keep-totals"),
    ],
)
@pytest.mark.parametrize("before", [3, 1200])
def test_a_bad_row_keeps_its_place_and_is_reported_with_its_line(line, row, note, before):
    got = read("s,a,b\n" + "x,1.5,2\n" * before + line + "\nx,5,6\n")
    assert got.rows[before:] == [row, [5, 6]]
    assert note in got.notes
    assert f"1, first on line {before + 2}:" in got.notes


def test_a_total_is_read_when_asked_for_or_when_it_is_a_class():
    assert read("s,a\nx,1\ntotal,2\n", keep_totals=True).rows == [[1], [2]]
    assert read("s,a\nx,1\ntotal,2\nx,3\ntotal,4\n").rows == [[1], [2], [3], [4]]


def test_a_spoilt_first_number_that_is_taken_for_a_name_is_reported():
    assert "--no-header" in read("12.5ms\n13\n14\n").notes


def test_titles_and_rows_joined_by_quotes_are_reported():
    got = read('Readings\n"the\nsite",a\nx,1\n"y,2\nz",3\n')
    assert got.rows == [[1], [3]]
    assert "above the table, skipped: 1, first on line 1" in got.notes
    assert "span several lines: 1, first on line 5" in got.notes


@pytest.mark.parametrize(
    ("text", "named", "options", "rows"),
    [
        ('a,b\n"1,234",1\n', "--thousands ','", {"thousands": ","}, [[1234, 1]]),
        ("a;b\n1,234;1\n", "--decimal ','", {"decimal": ","}, [[1.234, 1]]),
        ("a;b\n1.234;1\n", "--thousands '.'", {"thousands": "."}, [[1234, 1]]),
        ("a;b\n1,5;1\n2.5;2\n", "contradicts", {"decimal": ","}, [[1.5, 1], [None, 2]]),
        ("1,5\n2,7\n", "--delimiter ','", {"delimiter": ","}, [[1, 5], [2, 7]]),
        ("1,5\n2,7\n", "--decimal ','", {"decimal": ","}, [[1.5], [2.7]]),
        ("1 500\n2 700\n", "--delimiter space", {"delimiter": " "}, [[1, 500], [2, 700]]),
        ("a,2020\n1.5,2\n", "--header", {"header": True}, [[1.5, 2]]),
        ("0,1\n.5,2\n.7,3\n", "--header", {"header": True}, [[0.5, 2], [0.7, 3]]),
        ("a,b\nm,s\n1,2\n", "--skip-rows 0 or 1", {"header": True, "skip_rows": 1}, [[1, 2]]),
        ("rate,5\n\ns,a\nx,2\ny,4\n", "--skip-rows 2", {"skip_rows": 2}, [[2], [4]]),
        ("°C\n1\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [[1]]),
        ("a\n1\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, [[1]]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(text, named, options, rows):
    with pytest.raises(InputError, match=named):
        read(text)
    assert read(text, **options).rows == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no rows"),
        ("a,b\n", "no row of numbers"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: .* never closed"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "names 2 columns, but line 2"),
        (b"\x1f\x8b\x08\x00", "compressed"),
    ],
)
def test_what_is_no_table_names_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=f"^file: .*{cause}"):
        read(text)


def test_a_file_that_is_not_there_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_table(tmp_path / "gone.csv", ReadOptions())


@pytest.mark.parametrize(
    ("name", "column", "missing", "rows", "count", "mean"),
    [
        ("messy_airquality_semicolon.csv", "T", ("-200",), 9357, 8991, 18.318),
        ("messy_gistemp_title_stars.csv", "J-D", (), 143, 143, 0.05993),
    ],
)
def test_real_files_give_their_known_answers(data_dir, name, column, missing, rows, count, mean):
    _, batch = read_table(data_dir / name, ReadOptions(columns=(column,), missing=missing))
    assert (len(batch), np.isfinite(batch.values).sum()) == (rows, count)
    assert np.nanmean(batch.values) == pytest.approx(mean, rel=2e-5)
