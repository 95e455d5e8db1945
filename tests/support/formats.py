"""One table, as the bytes of a file in each format."""

import csv
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

FORMATS = ("csv", "csv.gz", "ndjson", "json", "parquet", "xlsx")


def parquet(columns):
    pq.write_table(pa.table(columns), saved := io.BytesIO())
    return saved.getvalue()


def workbook(rows, **further_sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, own in {"Sheet": rows, **further_sheets}.items():
        sheet = book.create_sheet(title)
        for row in own:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def written(columns, format):
    """From a list of cells for each name."""
    if format == "parquet":
        return parquet(columns)
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    if format == "xlsx":
        return workbook(rows)
    if format in ("json", "ndjson"):
        objects = [json.dumps(dict(zip(columns, row, strict=True))) for row in rows[1:]]
        return ("\n".join(objects) if format == "ndjson" else f"[{','.join(objects)}]").encode()
    csv.writer(text := io.StringIO()).writerows(rows)
    data = text.getvalue().encode()
    return gzip.compress(data, 1) if format == "csv.gz" else data
