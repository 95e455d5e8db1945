import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from dkde_node._errors import InputError
from tests.support.tables import read

PIECES = [*'0159,,;;..\t\n\n\n\r""[]{}:# -eab\0é', '{"a":1}', "a,b\n", "1,2\n", "NA", "total"]
OPTIONS = [{}, {"columns": ("a",)}, {"label": "2"}, {"header": True}, {"format": "ndjson"}]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), min_size=5).map("".join) | st.binary(),
    st.sampled_from(OPTIONS),
)
def test_any_bytes_give_a_table_or_an_input_error(content, options):
    try:
        outcome = len({len(row) for row in read(content, **options).rows}) == 1
    except InputError as error:
        outcome = str(error).startswith("file: ")
    assert outcome


@given(
    st.lists(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_what_the_csv_module_writes_comes_back_exactly(rows, delimiter, decimal):
    text = io.StringIO()
    cells = [[repr(value).replace(".", decimal) for value in row] for row in [[0.5, 1.5], *rows]]
    csv.writer(text, delimiter=delimiter).writerows([["a", "b"], *cells])
    assert read(text.getvalue()).rows[1:] == rows
