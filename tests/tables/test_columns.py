import pytest

from dkde_node._errors import InputError
from tests.support.tables import read

TABLE = ",site,a,b,w\n0,x,1,2,0.5\n1,y,3,4,2\n"


def test_every_numeric_column_is_read_but_the_label_the_weight_and_the_index():
    got = read(TABLE, label="site", weight="w")
    assert got[:4] == (("a", "b"), [[1, 2], [3, 4]], ["x", "y"], [0.5, 2])
    assert "left out, having no name or too few numbers: 1" in got.notes


def test_columns_come_in_the_order_and_the_spelling_asked_for():
    assert read(TABLE, columns=("B", "3"))[:2] == (("B", "a"), [[2, 1], [4, 3]])


def test_an_exact_name_wins_over_another_case_and_over_a_number():
    assert read("t,T,1\n5,6,7\n", columns=("T", "1")).rows == [[6, 7]]


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        (TABLE, ("c",), "no column 'c'; the columns are '', 'site', 'a'"),
        (TABLE, ("0",), "no column '0'"),
        (TABLE, ("6",), "no column '6'"),
        (TABLE, ("a", "3"), "'a' twice"),
        (TABLE, ("site",), "'site' holds no numbers .* --label"),
        ("a,a\n1,2\n", ("a",), "choose by number"),
        ("1.5,2\n", ("a",), "number from 1 to 2"),
    ],
)
def test_a_wrong_column_is_refused_with_the_choices(text, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(text, columns=columns)


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ("1.0", "1"),
        ("1.10", "1.10"),
        ("007", "007"),
        ("none", "none"),
        ("=1+1", "=1+1"),
        ('"<b>""x"",y"', '<b>"x",y'),
        ("", None),
        ("NA", None),
    ],
)
def test_labels_stay_text(cell, label):
    assert read(f"a,s\n1,x\n2,{cell}\n", label="s").labels == ["x", label]


def test_a_label_read_as_missing_is_reported_and_can_be_kept():
    text = "a,s\n1,NA\n2,1.0\n"
    assert "--literal-labels" in read(text, label="s").notes
    assert read(text, label="s", literal_labels=True).labels == ["NA", "1.0"]
