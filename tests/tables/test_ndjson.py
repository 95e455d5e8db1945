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
def test_one_json_document_is_refused_with_the_way_to_convert_it(text):
    with pytest.raises(InputError, match="jq -c"):
        read(text)
