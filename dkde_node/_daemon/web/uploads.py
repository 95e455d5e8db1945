"""The body of a request to add samples, as JSON or as a table in any format."""

import io
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
import numpy as np

from dkde_node import _limits as limits
from dkde_node._api.routes import PACKED_TYPES, TABLE_TYPES
from dkde_node._api.shapes.operations import Samples, SamplesParameters
from dkde_node._api.shapes.rows import decode_json, rows_to_array
from dkde_node._errors import InputError, LimitError
from dkde_node._model.batch import Batch, Upload
from dkde_node._model.offered import Offered
from dkde_node._sources.tables.formats import gzipped
from dkde_node._sources.tables.formats.chunks import chunks_of
from dkde_node._sources.tables.opening import is_packed
from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.reading import Table, open_table
from dkde_node._sources.times import unix_time

_Value = TypeVar("_Value")
_ARRAY_OF_OBJECTS = re.compile(rb"\s{0,100}\[\s{0,100}\{")
_TOO_MANY_ROWS = f"a request holds at most {limits.MAX_ROWS:,} rows; split it into several"


def read_upload(
    body: bytes, content_type: str, charset: str | None, parameters: SamplesParameters
) -> Upload:
    if is_table(body, content_type, parameters):
        return _from_table(body, charset, parameters)
    return _from_json(decode_json(body, Samples))


def is_table(body: bytes, content_type: str, parameters: SamplesParameters) -> bool:
    """Otherwise it is one JSON document, for which no parameter may say how to read a table."""
    # Browsers and several libraries call any string that they send text/plain.
    is_plain_table = content_type == "text/plain" and not body[:100].lstrip().startswith(b"{")
    if parameters.format is not None or content_type in TABLE_TYPES or is_plain_table:
        return True
    if content_type in PACKED_TYPES or _ARRAY_OF_OBJECTS.match(body):
        return True
    if content_type != "application/json" and is_packed(body):
        return True
    if parameters != SamplesParameters(replace=parameters.replace):
        raise InputError(
            "these parameters say how to read a table, but the body counts as JSON; "
            "send `Content-Type: text/csv` or `application/x-ndjson`, or name the `format`"
        )
    return False


def _from_json(samples: Samples) -> Upload:
    count = len(samples.samples)
    for field, given in (("weights", samples.weights), ("labels", samples.labels)):
        if given is not None and len(given) != count:
            raise InputError(f"there are {len(given)} `{field}` for {count} rows; give one a row")
    tags = {name: _each(given, count, _label_text) for name, given in (samples.tags or {}).items()}
    if not count:
        names = samples.columns
        return Upload(Offered(len(names), names, tags=list(tags)) if names else None, ())
    values = rows_to_array(samples.samples, None)
    weights = None if samples.weights is None else np.array(samples.weights, dtype=float)
    labels = None if samples.labels is None else list(map(_label_text, samples.labels))
    counts = None if samples.counts is None else np.array(samples.counts, dtype=float)
    times = None if samples.times is None else np.array(_each(samples.times, count, unix_time))
    offered = Offered(values.shape[1], samples.columns, tags=list(tags))
    return Upload(offered, [Batch(values, labels, weights, tags, times, counts)])


def _each(given: Any, count: int, read: Callable[[Any], _Value]) -> list[_Value]:
    """From one value a row, or one for all."""
    return list(map(read, given)) if isinstance(given, list) else [read(given)] * count


def _label_text(label: str | bool | int | float | None) -> str | None:
    if label is None or isinstance(label, str):
        return label
    if isinstance(label, float):
        return np.format_float_positional(label + 0.0, trim="-") if np.isfinite(label) else None
    return str(label).lower()


def _from_table(body: bytes, charset: str | None, parameters: SamplesParameters) -> Upload:
    most = limits.MAX_REQUEST_BYTES
    if body.startswith(gzipped.MAGIC):
        try:
            body = b"".join(gzipped.inflated(chunks_of(io.BytesIO(body)), most))
        except InputError as error:
            raise type(error)(f"the body: {error}") from None
    has_lines = not (
        is_packed(body) or parameters.format == "json" or _ARRAY_OF_OBJECTS.match(body)
    )
    if has_lines and max(body.count(b"\n"), body.count(b"\r")) > 2 * limits.MAX_ROWS:
        raise LimitError(_TOO_MANY_ROWS)
    given = msgspec.structs.asdict(parameters)
    del given["replace"]
    if parameters.encoding is None:
        given["encoding"] = charset
    options = ReadOptions.as_written(**given)
    table = open_table(io.BytesIO(body), options, name="the body", most_bytes=most)
    return Upload(table.offered, _limited(table), lambda: table.notes)


def _limited(table: Table) -> Iterator[Batch]:
    rows = 0
    for batch in table.batches():
        rows += len(batch)
        if rows > limits.MAX_ROWS:
            raise LimitError(_TOO_MANY_ROWS)
        yield batch
