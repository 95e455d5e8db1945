import math

import pytest

from dkde_node._errors import InputError
from tests.support.tables import read


def test_objects_are_read_by_key_in_any_order():
    got = read('{"a": 1, "B": 2, "s": true}\n\n{"s": 7, "B": "4.5", "a": 3}\n', label="S")
    assert got[:3] == (("a", "B"), [[1, 2], [3, 4.5]], ["true", "7"])


def test_arrays_and_bare_numbers_have_numbered_columns():
    assert read("[1, 2]\n[3, 4]\n", columns=("2",)).rows == [[2], [4]]
    assert read("1\n2.5\n", format="ndjson")[:2] == (None, [[1], [2.5]])


def test_null_absent_and_non_finite_values_keep_their_rows():
    text = '{"a": 1}\n{"a": null}\n{}\n{"a": NaN, "s": "NaN"}\n{"a": -Infinity}\n'
    assert read(text).rows == [[1], [None], [None], [None], [-math.inf]]


@pytest.mark.parametrize(
    "line", ['{"a": 2', "[2]", '{"a": true}', '{"a": [2]}', f'{{"a": {"9" * 5000}}}'], ids=len
)
def test_a_bad_line_keeps_its_place_and_is_reported(line):
    got = read(f'{{"a": 1}}\n{line}\n{{"a": 3}}\n')
    assert got.rows == [[1], [None], [3]]
    assert "1, first on line 2" in got.notes


def test_a_key_that_comes_late_is_reported():
    got = read('{"a": 1}\n' * 1000 + '{"a": 2, "b": 3}\n')
    assert got.rows[-1] == [2]
    assert "first on line 1001: 'b'" in got.notes


@pytest.mark.parametrize("text", ['[\n{"a": 1},\n{"a": 2}\n]\n', '[{"a": 1}, {"a": 2}]'])
def test_the_items_of_one_array_are_its_rows(text):
    assert read(text)[:2] == (("a",), [[1], [2]])


@pytest.mark.parametrize("text", ["[[1, 2], [3, 4]]", "[\n [1,\n 2],\n [3, 4]\n]", "[1,2]\n[3,4]"])
def test_an_array_of_arrays_is_read_as_its_lines_would_be(text):
    assert read(text).rows == [[1, 2], [3, 4]]


def test_one_line_of_numbers_is_one_row_and_the_note_says_how_to_get_many():
    got = read("[7, 8.5]")
    assert got.rows == [[7, 8.5]]
    assert "--format json reads it as 2 rows" in got.notes
    assert read("[7, 8.5]", format="json").rows == [[7], [8.5]]
    with pytest.raises(InputError, match="--format json reads it as 40 rows"):
        read(str(list(range(40))))


def test_an_array_may_have_bare_specials_and_its_faults_are_told_by_item():
    got = read('[{"a": NaN},\n\n{"a": 1},\n{"a": 2}, {"a": "line 9"}]')
    assert got.rows == [[None], [1], [2], [None]]
    assert "first on item 4: 'line 9'" in got.notes


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ('{\n "data": [{"a": 1}]\n}', "jq '.data'"),
        ('[{"a": 1},\n{"a": 2', "not one whole JSON array"),
        ("[" * 100_000, "nested deeper"),
    ],
    ids=["object", "cut", "deep"],
)
def test_a_document_that_is_no_array_of_rows_is_refused(text, remedy):
    with pytest.raises(InputError, match=remedy):
        read(text)


@pytest.mark.parametrize("word", ["nan", "-nan", "NAN", "null"])
def test_a_bare_nan_costs_only_its_cell(word):
    text = f'{{"a":1,"b":5,"s":"nan x"}}\n{{"a":{word},"b":6,"s":"inf x"}}\n'
    got = read(text, columns=("a", "b"), label="s")
    assert (got.rows, got.labels) == ([[1, 5], [None, 6]], ["nan x", "inf x"])


NESTED = "".join(
    f'{{"up": {n}, "env": {{"t": {20 + n}, "v": [1, {n}]}}, "x.y": {{"id": "d{n}"}}}}\n'
    for n in (1, 2)
)


def test_a_path_names_a_column_or_a_label():
    got = read(NESTED, columns=("ENV.t", "env.v.1"), label="x.y.id")
    assert (got.rows, got.labels) == ([[21, 1], [22, 2]], ["d1", "d2"])


def test_nested_numbers_are_read_unasked_if_there_are_no_others_or_the_stream_has_them():
    assert read(NESTED).columns == ("up",)
    assert "--columns can name: 'env.t'" in read(NESTED).notes
    assert read(NESTED, label="up").columns == ("env.t",)
    assert read(NESTED, expected=("env.t",)).columns == ("up", "env.t")


def test_an_object_that_is_named_as_a_column_is_refused_with_a_path_in_it():
    with pytest.raises(InputError, match=r"such as 'env\.t'"):
        read(NESTED, columns=("env",))


MESSAGES = """\
plant/oven 1/state online
plant/oven 1/data {"t": 180}
plant/kiln/uptime 77
plant/kiln/data {"t": 900, "topic": "own"}
plant/kiln/data (null)
"""


def test_a_topic_in_front_of_a_message_is_a_column_and_so_is_each_of_its_levels():
    got = read(MESSAGES, label="topic")
    assert got[:2] == (("t",), [[None], [180], [None], [900], [None]])
    assert got.labels[1::2] == ["plant/oven 1/data", "plant/kiln/data"]
    assert read(MESSAGES, label="topic.1").labels[1::2] == ["oven 1", "kiln"]


def test_a_payload_that_is_a_number_is_the_column_value():
    got = read("a/b 1.5\na/c 2\n", label="topic")
    assert got[:3] == (("value",), [[1.5], [2]], ["a/b", "a/c"])
