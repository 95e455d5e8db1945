"""A Parquet file, of which only the chosen columns are read, a few thousand rows at a time."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from dkde_node import _limits as limits
from dkde_node._errors import InputError
from dkde_node._sources.tables.cells import Cell
from dkde_node._sources.tables.formats.chunks import check_inflation
from dkde_node._sources.tables.formats.libraries import library, refusing_damage
from dkde_node._sources.tables.layout import Cells, check_width
from dkde_node._sources.tables.notes import shown

MAGIC = b"PAR1"

_WHAT = "Parquet"
_ROWS_AT_ONCE = 10_000
_HEAD_CELLS = 100_000
_BYTES_PER_ROW = 8  # the least that a row comes to, however few a run of equal values takes


class ParquetRows:
    """A field of a struct is a column, named by its path. Lists and maps are left out."""

    nested: frozenset[str] = frozenset()

    def __init__(self, source: BinaryIO, most_bytes: int | None) -> None:
        self.ended = False
        self._arrow, parquet = library("pyarrow", _WHAT), library("pyarrow.parquet", _WHAT)
        packed_bytes = source.seek(0, io.SEEK_END)
        with refusing_damage(_WHAT):
            about = parquet.read_metadata(source)
            check_width(about.num_columns, 1)
            groups = list(map(about.row_group, range(about.num_row_groups)))
            parts = [group.column(at) for group in groups for at in range(about.num_columns)]
            self._count = sum(group.num_rows for group in groups)
            size = sum(part.total_uncompressed_size for part in parts)
            check_inflation(packed_bytes, max(size, _BYTES_PER_ROW * self._count), most_bytes)
            # As a dictionary, a text that many rows share is held once.
            shared = {p.path_in_schema for p in parts if p.physical_type == "BYTE_ARRAY"}
            shared -= {p.path_in_schema for p in parts if not p.has_dictionary_page}
            self._file = parquet.ParquetFile(
                source,
                metadata=about,
                read_dictionary=sorted(shared),
                pre_buffer=False,
                buffer_size=limits.MIB // 4,
            )
            self._paths = [path for field in self._file.schema_arrow for path in self._in(field)]
        for path, times in Counter(self._paths).items():
            if times > 1:
                raise InputError(f"{times} columns are named {shown(path)}; rename them")
        if not (self._count and self._paths):
            raise InputError("it holds no rows")
        # Under that name pandas keeps a row index that has none.
        self.names: list[str] | None = [
            "" if path.startswith("__index_level_") else path for path in self._paths
        ]
        rows = min(limits.HEAD_LINES, _HEAD_CELLS // len(self._paths))
        self.samples: list[list[Cell]] = next(
            self._columns(self._paths, rows), [[] for _ in self._paths]
        )
        self._coming: Iterator[list[list[Cell]]] | None = None
        self._given = 0

    @property
    def share_read(self) -> float:
        return float(self._given / self._count)

    def ready(self, deadline: float) -> bool:
        return True

    def stop(self) -> None:
        """A file has an end of its own."""

    def take(self, picks: Sequence[int]) -> Cells:
        if self._coming is None:
            self._coming = self._columns([self._paths[at] for at in picks], _ROWS_AT_ONCE)
        columns: list[list[Cell]] = next(self._coming, [[] for _ in picks])
        first, self._given = self._given + 1, self._given + len(columns[0])
        self.ended = not columns[0]
        return Cells(columns, range(first, self._given + 1))

    def _in(self, field: Any) -> Iterator[str]:
        if self._arrow.types.is_struct(field.type):
            for inner in field.flatten():
                yield from self._in(inner)
        elif not self._arrow.types.is_nested(field.type):
            yield field.name

    def _columns(self, paths: list[str], rows: int) -> Iterator[list[list[Cell]]]:
        with refusing_damage(_WHAT):
            for group in range(self._file.num_row_groups):
                for batch in self._file.iter_batches(rows, [group], paths, use_threads=False):
                    table = self._arrow.Table.from_batches([batch])
                    while any(map(self._arrow.types.is_struct, table.schema.types)):
                        table = table.flatten()
                    if len(table):
                        yield [self._cells(table[path].chunk(0)) for path in paths]

    def _cells(self, array: Any) -> list[Cell]:
        arrow, kind = self._arrow, array.type
        types = arrow.types
        if types.is_dictionary(kind):
            used = array.indices.unique()
            texts = self._cells(array.dictionary.take(used))
            known = dict(zip(used.to_pylist(), texts, strict=True))
            return [known[index] for index in array.indices.to_pylist()]
        if types.is_floating(kind):
            array = array.cast(arrow.float64())
        elif types.is_decimal(kind):
            return [None if cell is None else float(cell) for cell in array.to_pylist()]
        elif types.is_duration(kind):
            return _ending(array.cast(arrow.int64()), f" {kind.unit}")
        elif types.is_timestamp(kind) and kind.tz:  # kept in UTC, whatever the zone
            return _ending(array.cast(arrow.timestamp(kind.unit)).cast(arrow.string()), "Z")
        elif types.is_temporal(kind):
            array = array.cast(arrow.string())
        cells: list[Cell] = array.to_pylist()
        is_plain = types.is_primitive(array.type) or types.is_null(kind)
        return cells if is_plain else list(map(_text, cells))


def _ending(array: Any, end: str) -> list[Cell]:
    return [None if cell is None else f"{cell}{end}" for cell in array.to_pylist()]


def _text(cell: object) -> str | None:
    if cell is None:
        return None
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    most = limits.MAX_PARQUET_TEXT_CHARS
    return text if len(text) <= most else f"{text[:most]}..."
