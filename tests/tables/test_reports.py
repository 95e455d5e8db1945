"""Tables that were written for people: units, totals, marked headers and files end to end."""

import pytest

from dkde_node._errors import InputError
from tests.support.tables import read


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("id, load [%], x\na, 12.5 %, 1\nb, 40 %, 2\n", "%"),
        ("id;load;x\na;12,5%;1\nb;40%;2\n", "%"),
        ("id load x\na 12.5ms 1\nb 40ms 2\n", "ms"),
        ("id,load,x\na,$12.50,1\nb,$40,2\n", "$"),
        ("id\tload\tx\na\t12.5\u00a0µg/m³\t1\nb\t40 µg/m³\t2\n", "µg/m³"),
        ('{"load": "12.5 °C", "x": 1}\n{"load": "40 °C", "x": 2}\n', "°C"),
    ],
)
def test_one_unit_throughout_a_column_is_dropped_with_a_note(text, unit):
    got = read(text)
    assert got.rows == [[12.5, 1], [40, 2]]
    assert f"the unit {unit!r} is dropped" in got.notes


@pytest.mark.parametrize("before", [1, 1200])
def test_mixed_units_are_refused_by_name(before):
    text = "host,mem\n" + "a,512 MiB\n" * before + "b,2 GiB\n"
    for columns in ((), ("mem",)):
        with pytest.raises(InputError, match="column 'mem' mixes the units 'MiB', 'GiB'"):
            read(text, columns=columns)


def test_a_column_of_mixed_units_that_nobody_asked_for_is_left_out_by_name():
    got = read("seat,fare\n12A,30\n14C,35\n")
    assert got.rows == [[30], [35]]
    assert "'seat' mixes 'A', 'C'" in got.notes


def test_an_unusual_unit_is_dropped_only_from_a_column_that_is_asked_for():
    text = "n,x\n3 crates,1\n5 crates,2\n"
    assert read(text).columns == ("x",)
    assert read(text, columns=("n",)).rows == [[3], [5]]


def test_a_number_that_lacks_its_columns_unit_is_not_guessed_at_unless_it_is_zero():
    got = read("s,size\na,4K\nb,8K\nc,512\nd,0\ne,NA\nf,2K\n")
    assert got.rows == [[4], [8], [None], [0], [None], [2]]
    assert "without the unit 'K'" in got.notes


def test_names_that_look_like_quantities_are_still_a_header():
    assert read("50%,99%\n12,80\n14,95\n")[:2] == (("50%", "99%"), [[12, 80], [14, 95]])


@pytest.mark.parametrize(
    "total", ["East Total,,9", "Total East,,9", "Subtotal,,9", ",Aggregated,9", "East Total,x,9"]
)
def test_the_total_of_a_group_is_no_data_however_often_it_comes(total):
    got = read("area,shop,sales\n" + f"East,p,4\nEast,q,5\n{total}\n" * 2)
    assert got.rows == [[4], [5], [None]] * 2


def test_rows_that_are_all_totals_or_only_named_so_are_data():
    assert read("kind,name,n\n,Aggregated,4\n,Aggregated,5\n").rows == [[4], [5]]
    assert read("test,n\nSodium,4\nBilirubin total,5\nTotal protein,6\n").rows == [[4], [5], [6]]


@pytest.mark.parametrize("before", [2, 1200])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_later_header_is_followed(before, mark):
    text = "s,a,b\n" + "x,1,2\n" * before + f"{mark}b,s,a\n4,y,3\ns,a,b\nz,5,6\n"
    got = read(text, label="s")
    assert (got.rows[before:], got.labels[before:]) == ([[3, 4], [5, 6]], ["y", "z"])
    assert "further headers, whose order is followed: 2" in got.notes


def test_a_later_header_may_have_more_columns_or_fewer_or_numbers_for_names():
    got = read("s,a,b\nx,1,2\nx,1,2\ns,c,b,a\ny,9,4,3\ns,b\nz,6\n", columns=("a", "b"))
    assert got.rows[2:] == [[3, 4], [None, 6]]
    assert read("s,10,20\nx,1,2\ns,20,10\ny,4,3\n", header=True).rows == [[1, 2], [3, 4]]


def test_a_label_that_is_also_a_name_starts_no_header():
    assert read("s,a\nx,1\ns,2\ns,oops\ns,\ny,3\n").rows == [[1], [2], [None], [None], [3]]


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize(
    ("first", "name"),
    [("# p,q", "p"), ("#p,q", "p"), ("#p,q", "#p"), ("# of p,q", "# of p"), ("# p,q", "# p")],
)
def test_a_name_is_found_with_or_without_the_mark_before_it(first, name, header):
    text = f"{first}\n1.5,2\n3.5,4\n"
    assert read(text, columns=(name,), header=header)[:2] == ((name,), [[1.5], [3.5]])
    assert read(text, header=header).rows == [[1.5, 2], [3.5, 4]]


def test_a_comment_above_a_header_is_still_a_comment():
    assert read("# made by me, today\ns,2020\nx,1\n", header=True).columns == ("2020",)


def test_a_mark_may_be_the_name_of_a_column():
    text = "# p q\n0 5.5 7\n1 6.5 8\n"
    assert read(text).columns == ("#", "p", "q")
    assert read(text, columns=("p",)).rows == [[5.5], [6.5]]


def test_of_two_comments_that_may_be_the_header_the_user_chooses():
    text = "# unit busy idle\n# no % %\n3 70 30\n5 60 40\n"
    with pytest.raises(InputError, match=r"either line 1 .* or line 2 .* --header"):
        read(text)
    assert read(text, header=True).columns == ("unit", "busy", "idle")


@pytest.mark.parametrize(
    "text", ['"p" "q"\n"1" 5 7\n"2" 6 8\n"3" 7 9\n', '"p"\t"q"\n"u"\t5\t7\n"v"\t6\t8\n"w"\t7\t9\n']
)
@pytest.mark.parametrize("columns", [(), ("p", "q")])
def test_the_row_names_of_r_are_left_out(text, columns):
    assert read(text, columns=columns)[:2] == (("p", "q"), [[5, 7], [6, 8], [7, 9]])


@pytest.mark.parametrize(
    ("text", "cause", "names"),
    [
        ("pool free held by\np 5 a\nq 6 b\n", "a name holds a space", ("pool", "free", "by")),
        ("at free\n2026-01-02 10:00 5\n2026-01-02 11:00 6\n", "a cell holds", ("d", "t", "free")),
    ],
)
def test_a_space_in_a_name_or_a_cell_is_refused_with_an_option_that_reads_it(text, cause, names):
    with pytest.raises(InputError, match=f"{cause}.* --skip-rows 1 --names"):
        read(text, columns=("free",))
    assert read(text, skip_rows=1, names=names)[:2] == (("free",), [[5], [6]])
    with pytest.raises(InputError, match="--names has 2 names"):
        read(text, skip_rows=1, names=names[1:])


def test_numbers_that_look_like_times_get_a_note():
    days = [f"2025012{n},{1738200000000 + n * 86_400_000},1{n % 2}00000000\n" for n in range(3)]
    notes = read("day,created_at,bytes\n" + "".join(days)).notes
    assert [name in notes for name in ("'day'", "'created_at'", "'bytes'")] == [True, True, False]
    assert "--time" in notes
