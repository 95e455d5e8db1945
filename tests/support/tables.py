"""Reading a table from text or bytes in one call."""

import io
from typing import NamedTuple

import numpy as np

from dkde_node._sources.tables.options import ReadOptions
from dkde_node._sources.tables.reading import open_table


class Read(NamedTuple):
    columns: tuple | None
    rows: list  # with None for NaN, so that rows can be compared
    labels: list
    weights: list
    notes: str


def read(content, **options):
    if isinstance(content, str):
        content = content.encode()
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    table = open_table(source, ReadOptions(**options), name="file")
    rows, labels, weights = [], [], []
    for batch in table.batches():
        rows += np.where(np.isnan(batch.values), None, batch.values).tolist()
        labels += batch.labels or []
        weights += [] if batch.weights is None else batch.weights.tolist()
    return Read(table.columns, rows, labels, weights, "\n".join(table.notes))
