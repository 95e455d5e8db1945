import json

import numpy as np
import pytest

from dkde_node import _limits as limits
from dkde_node._api.shapes.parameters import PointsBody
from dkde_node._api.shapes.rows import decode_json, rows_to_array
from dkde_node._errors import InputError, LimitError

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("text", "width", "expected"),
    [
        ("[1, 2.5]", None, [[1], [2.5]]),
        ("[[1, 2], [3, 4]]", None, [[1, 2], [3, 4]]),
        ('[4, null, "NA", "", "6"]', 1, [[4], [NAN], [NAN], [NAN], [6]]),
        ('[null, [1, "n/a"]]', None, [[NAN, NAN], [1, NAN]]),
        ("[1e999, -1e999, 1]", 1, [[INF], [-INF], [1]]),
        ("[NaN, Infinity, -Infinity]", 1, [[NAN], [INF], [-INF]]),
        (f"[{'9' * 5000}, {10**30}]", 1, [[INF], [1e30]]),
        ("[]", 3, np.empty((0, 3))),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_cell_spoils_only_its_row(text, width, expected):
    body = decode_json(f'{{"points": {text}}}'.encode(), PointsBody)
    np.testing.assert_array_equal(rows_to_array(body.points, width), expected)
    assert rows_to_array(body.points, width).shape == np.shape(expected)


@pytest.mark.parametrize(
    ("rows", "width", "cause"),
    [
        ([[1, 2], [3]], None, "row 2 has 1 values for 2"),
        ([[1, 2, 3]], 2, "row 1 has 3 values for 2"),
        ([1, 2], 2, "row 1 has 1 values for 2"),
        ([[]], None, "0 values"),
        ([[0] * 17], None, "1 to 16"),
        ([0] * (limits.MAX_ROWS + 1), 1, "smaller batches"),
    ],
)
def test_rows_of_the_wrong_shape_are_named(rows, width, cause):
    with pytest.raises(InputError, match=cause):
        rows_to_array(rows, width)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not JSON"),
        (b'{"points": [1,]}', "not JSON"),
        (b'{"points": ["\xff"]}', "UTF-8"),
        (rb'{"points": [NaN, "\ud800"]}', "UTF-8"),
        (b"{}", "points"),
        (b'{"points": [], "pionts": []}', "pionts"),
        (b'{"points": [true]}', r"points\[0\]"),
        (b'{"points": [NaN, [[1]]]}', r"points\[1\]\[0\]"),
        (b'{"points": ' + b"[" * 100_000, "points"),
        (b'{"points": [NaN, ' + b"[" * 100_000, "nested"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_body_is_refused_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        decode_json(data, PointsBody)


def test_far_too_many_rows_are_refused_before_they_are_decoded():
    with pytest.raises(LimitError, match="smaller batches"):
        decode_json(json.dumps({"points": [[]] * 1_000_000}).encode()[:-5], PointsBody)
