import io
import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.reading import open_table
from tests.support.tables import read


class Pieces:
    """A source that gives one piece a read, and counts the bytes taken."""

    def __init__(self, pieces):
        self._pieces = iter(pieces)
        self.taken = 0

    def read1(self, _size):
        piece = next(self._pieces, b"")
        self.taken += len(piece)
        return piece


def endless(start, piece):
    return Pieces(itertools.chain([start], itertools.repeat(piece)))


@pytest.mark.parametrize(
    ("header", "line"), [("", "{}\n"), ("a;b\r\n", "{},0;1\r\n"), ("", '{{"a": {}}}\n')]
)
def test_each_row_of_an_open_pipe_is_delivered_before_the_next_is_written(header, line):
    out, into = os.pipe()

    def batches():
        with os.fdopen(out, "rb") as source:
            yield from open_table(source, ReadOptions(), name="-", live=True).batches()

    coming = batches()
    with ThreadPoolExecutor(1) as pool, os.fdopen(into, "wb", buffering=0) as pipe:
        pipe.write(header.encode())
        for n in range(3):
            pipe.write(line.format(n).encode())
            assert pool.submit(next, coming).result(timeout=20).values[:, 0].tolist() == [n]
    assert list(coming) == []


def test_a_batch_takes_little_more_of_the_source_than_it_holds():
    source = endless(b"a,b\n", b"1,2\n" * 500)
    batches = open_table(source, ReadOptions(), name="-").batches(2000)
    assert [len(batch) for batch in itertools.islice(batches, 5)] == [2000] * 5
    assert source.taken < 4 * 11_000


@pytest.mark.parametrize("size", [1, 7, 1500, 5000])
def test_batches_hold_every_row_once_and_in_order(size):
    text = "".join(f"{n}\n" for n in range(1500)).encode()
    batches = list(open_table(io.BytesIO(text), ReadOptions(), name="-").batches(size))
    assert {len(batch) for batch in batches[:-1]} <= {size}
    assert [n for batch in batches for n in batch.values[:, 0]] == list(range(1500))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reads_may_end_inside_a_character_a_line_end_or_a_quote(encoding):
    head = "a,s\r\n" + "0,x\r\n" * limits.HEAD_LINES
    data = (head + '1,"é\r\né"\r\n2,é\r\n').encode(encoding)
    cuts = [0, 1, *range(len(data) - 40, len(data) + 1)]
    got = read(Pieces(data[a:b] for a, b in itertools.pairwise(cuts)), label="s")
    assert got.rows[limits.HEAD_LINES :] == [[1], [2]]
    assert got.labels[-2:] == ["é\né", "é"]


@pytest.mark.parametrize(
    ("start", "piece", "cause"),
    [
        (b"a\n1\n", b"1" * 60_000, "line 3 is longer than"),
        (b'a,b\n1,2\n"', b"1,2\n" * 10_000, "line 3 has a cell of over"),
        (b"a,b\n1,2\n", b'"\n",' * 10_000, "columns"),
        (b"\n", b"\n" * 60_000, "--skip-rows"),
        (b"\n", b"word\n" * 10_000, "--skip-rows"),
    ],
    ids=["line", "quote", "quotes", "blank lines", "words"],
)
def test_an_endless_source_that_holds_no_row_is_refused_early(start, piece, cause):
    source = endless(start, piece)
    with pytest.raises(InputError, match=cause):
        read(source)
    assert source.taken < 2 * limits.MAX_LINE_BYTES


@pytest.mark.parametrize(
    ("make", "limit", "columns"),
    [
        (lambda n: ";".join(["1"] * n), limits.MAX_COLUMNS, ()),
        (lambda n: ";".join(["1"] * n), limits.MAX_FILE_COLUMNS, ("1",)),
        (lambda n: str([1] * n), limits.MAX_FILE_COLUMNS, ("1",)),
        (lambda n: "title\n" * n + "a,b\n1,2\n", limits.MAX_TITLE_ROWS, ()),
        (lambda n: '{"a":1,"b":' + "[" * (n - 1) + "]" * (n - 1) + "}", limits.MAX_JSON_DEPTH, ()),
    ],
    ids=["stream columns", "file columns", "array columns", "titles", "depth"],
)
def test_a_limit_is_reached_but_not_passed(make, limit, columns):
    assert read(make(limit), columns=columns).rows[0][0] == 1
    with pytest.raises(LimitError, match=f"{limit:,}"):
        read(make(limit + 1), columns=columns)
