"""A sheet of an Excel workbook, handed on as CSV, since it has the same titles, totals and gaps."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import islice
from typing import Any, BinaryIO

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.formats.chunks import Chunks, check_inflation, in_chunks
from dkde_node._sources.tables.formats.libraries import library, refusing_damage
from dkde_node._sources.tables.layout import folded
from dkde_node._sources.tables.notes import Notes, listed, shown
from dkde_node._sources.tables.options import ReadOptions

MAGIC = b"PK\x03\x04"
OLD_MAGIC = b"\xd0\xcf\x11\xe0"

_WHAT = "an Excel workbook"
_SHEET_ROWS = 1 << 20  # that Excel itself has


def lines_of(source: BinaryIO, options: ReadOptions, notes: Notes, most: int | None) -> Chunks:
    """A line for each row of the sheet, so that both have the same number."""
    openpyxl = library("openpyxl", "Excel")
    # It warns of styles and extensions that it would lose if it saved the workbook.
    warnings.filterwarnings("ignore", module="openpyxl")
    most = min(most or limits.MAX_WORKBOOK_BYTES, limits.MAX_WORKBOOK_BYTES)
    packed_bytes = source.seek(0, io.SEEK_END)
    with refusing_damage(_WHAT):
        parts = zipfile.ZipFile(source).infolist()  # none is read past the size that it states
        if not any(part.filename.startswith("xl/") for part in parts):
            raise InputError("it is a zip archive, but no .xlsx; unpack it, or save it as .xlsx")
        check_inflation(packed_bytes, sum(part.file_size for part in parts), most)
        book = openpyxl.load_workbook(source, read_only=True, data_only=True, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
        sheet = _chosen(book.worksheets, options.sheet, notes)
        size = 0
        for chunk in in_chunks(_lines(sheet.iter_rows(values_only=True), options)):
            size += len(chunk)  # many cells may share one long text
            check_inflation(packed_bytes, size, most)
            yield chunk


def _chosen(sheets: list[Any], wanted: str | None, notes: Notes) -> Any:
    if wanted is None:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        first = next(filter(_has_numbers, visible), visible[0]) if visible[1:] else visible[0]
        if names := listed([sheet.title for sheet in visible if sheet is not first]):
            notes.aside = f"the sheet {shown(first.title)} is read; --sheet chooses among {names}"
            notes.add(notes.aside)
        return first
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    known |= {folded(sheet.title): sheet for sheet in sheets}
    if folded(wanted) not in known:
        names = listed([sheet.title for sheet in sheets])
        raise InputError(f"there is no sheet {shown(wanted)}; the sheets are {names}")
    return known[folded(wanted)]


def _has_numbers(sheet: Any) -> bool:
    """A cover sheet has none."""
    rows = islice(sheet.iter_rows(values_only=True), 2 * limits.MAX_TITLE_ROWS)
    return any(type(cell) in (int, float) for row in rows for cell in row)


def _lines(rows: Iterator[tuple[object, ...]], options: ReadOptions) -> Iterator[bytes]:
    # The options speak of cells of text. True numbers and dates are written so as to fit them.
    mark = "," if options.decimal == "," or options.thousands == "." else "."
    line = io.StringIO()
    writer = csv.writer(line, lineterminator="", quoting=csv.QUOTE_MINIMAL)
    for number, row in enumerate(rows, 1):
        if number > _SHEET_ROWS:
            raise LimitError(f"the sheet has over {_SHEET_ROWS:,} rows, which Excel cannot write")
        writer.writerow([_text(cell, mark) for cell in row])
        yield line.getvalue().encode()
        line.seek(0)
        line.truncate()


def _text(cell: object, mark: str) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()  # the time of day may stand in another column
    if isinstance(cell, date | time):
        return cell.isoformat()
    return str(cell).lower() if isinstance(cell, bool) else " ".join(str(cell).splitlines())
