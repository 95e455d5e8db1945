"""Which format a file has, and its rows in that format.

`--format` decides. Otherwise the first bytes do, since a pipe and a request have no extension.
"""

import io
import tempfile
from dataclasses import replace
from itertools import chain
from typing import BinaryIO, cast

from dkde_node._errors import InputError
from dkde_node._sources.tables.formats import excel, gzipped, json_array, parquet
from dkde_node._sources.tables.formats.chunks import Chunks, chunks_of
from dkde_node._sources.tables.lines import LineSource
from dkde_node._sources.tables.notes import Notes
from dkde_node._sources.tables.options import ReadOptions

_BY_MAGIC = {excel.MAGIC: "xlsx", parquet.MAGIC + b"\x15": "parquet"}  # PAR1 may name a column
_BY_EXTENSION = {"xlsx": "xlsx", "xlsm": "xlsx", "parquet": "parquet"}
_UNREAD = {
    excel.OLD_MAGIC: "it is an .xls workbook, or has a password; save it as .xlsx without one",
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd; pipe it through zstdcat",
    b"\xfd7zXZ": "it is compressed with xz; pipe it through xzcat",
    b"BZh91AY": "it is compressed with bzip2; pipe it through bzcat",
}


def is_packed(start: bytes) -> bool:
    return start.startswith((gzipped.MAGIC, *_BY_MAGIC))


def opened(
    source: BinaryIO,
    options: ReadOptions,
    notes: Notes,
    *,
    name: str,
    live: bool,
    most_bytes: int | None,
) -> tuple[LineSource | parquet.ParquetRows, ReadOptions]:
    """The rows or their lines, and the options by which those are read."""
    chunks = chunks_of(source)
    start = next(chunks, b"")
    is_file = not live
    if start.startswith(gzipped.MAGIC):
        chunks = _inflated(source, start, chunks, is_file, most_bytes)
        start, live, is_file = next(chunks, b""), False, False
    chunks = chain([start] if start else [], chunks)
    format = options.format or _format_of(start, name, options)
    if options.sheet is not None and format != "xlsx":
        raise InputError("--sheet is for an Excel workbook, which this is not")
    if format == "parquet" and (options.skip_rows or options.names):
        raise InputError("Parquet names its own columns, so it takes no --skip-rows or --names")
    if format in ("xlsx", "parquet") and not (is_file and source.seekable()):
        source = _spooled(chunks)
    if format == "parquet":
        notes.unit = "row"
        return parquet.ParquetRows(source, most_bytes), replace(options, format=format)
    if format == "xlsx":
        notes.unit, chunks = "row", excel.lines_of(source, options, notes, most_bytes)
        options = replace(options, format="xlsx", delimiter=",", encoding="utf-8")
    elif format == "json":
        notes.unit, chunks = "item", json_array.lines_of(chunks, options)
        options = replace(options, format="json", encoding="utf-8")
    elif live:
        return LineSource(chunks_of(source), options, pipe=source, start=start), options
    return LineSource(chunks, options), options


def _format_of(start: bytes, name: str, options: ReadOptions) -> str | None:
    for magic, refusal in _UNREAD.items():
        if start.startswith(magic):
            raise InputError(refusal)
    for magic, format in _BY_MAGIC.items():
        if start.startswith(magic):
            return format
    if json_array.is_one_document(start, options):
        return "json"
    # Many a file that is called a workbook is CSV, and is read as that.
    is_binary = b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff"))
    return _BY_EXTENSION.get(name.rpartition(".")[2].lower()) if is_binary else None


def _inflated(
    source: BinaryIO, start: bytes, rest: Chunks, is_file: bool, most_bytes: int | None
) -> Chunks:
    """A file is first inflated to its end, which is far quicker than reading its rows."""
    if not (is_file and source.seekable()):
        return gzipped.inflated(chain([start], rest), most_bytes)
    begin = source.tell() - len(start)
    size = source.seek(0, io.SEEK_END) - begin
    source.seek(begin)
    for _ in gzipped.inflated(chunks_of(source), most_bytes, size):
        pass
    source.seek(begin)
    return gzipped.inflated(chunks_of(source), most_bytes, size)


def _spooled(chunks: Chunks) -> BinaryIO:
    """These formats are read from their end. The copy goes with the last reference to it."""
    try:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        copy.writelines(chunks)
        copy.flush()
    except OSError as error:
        raise InputError(
            f"it does not fit a temporary file: {error.strerror}; set TMPDIR"
        ) from None
    return cast(BinaryIO, copy)
