"""Between arrays of rows and the streams that nodes gossip."""

import numpy as np
from numpy.typing import ArrayLike

from dkde_node._density.definition import Column, Definition
from dkde_node._density.summary import Summary
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import Stream, Streams


def streams_of(
    rows: ArrayLike, settings: ProtocolSettings | None = None, name: str = "default"
) -> Streams:
    """One unlabelled stream of plain columns. A flat array is one column."""
    settings = settings or ProtocolSettings()
    table = np.asarray(rows, dtype=np.float64)
    if table.ndim == 1:
        table = table[:, None]
    columns = tuple(Column(f"x{place + 1}") for place in range(table.shape[1]))
    stream = Stream(name, Definition(columns), 0, {})
    if len(table):
        summary = Summary.of_rows(
            columns, table, None, settings.stored_kernels, settings.merge_cost
        )
        stream = Stream(name, stream.definition, 0, {None: summary})
    return Streams([stream])


def summary_in(streams: Streams, name: str = "default") -> Summary | None:
    """The unlabelled rows of the heaviest stream of that name."""
    variants = streams.named(name)
    return variants[0].summaries.get(None) if variants else None
