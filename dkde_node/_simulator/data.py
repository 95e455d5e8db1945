"""Between arrays of rows and the streams that nodes gossip."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._model.names import Label
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams

Split = Literal["random", "blocks", "sorted"]


@dataclass(frozen=True, slots=True)
class Dataset:
    """Rows without faults, in plain columns."""

    values: Floats  # (rows, columns)
    weights: Floats
    labels: NDArray[np.object_]  # of text or None

    @classmethod
    def of(
        cls, values: ArrayLike, weights: Floats | None = None, labels: list[Label] | None = None
    ) -> Dataset:
        """A flat array is one column."""
        table = np.asarray(values, dtype=np.float64)
        count = len(table)
        return cls(
            table[:, None] if table.ndim == 1 else table,
            np.ones(count) if weights is None else weights,
            np.array(labels or [None] * count, dtype=object),
        )

    @classmethod
    def pooled(cls, parts: list[Dataset]) -> Dataset:
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.labels for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: slice | NDArray[np.intp] | NDArray[np.bool_]) -> Dataset:
        return Dataset(self.values[which], self.weights[which], self.labels[which])

    @property
    def columns(self) -> int:
        return int(self.values.shape[1])

    def dealt(self, nodes: int, split: Split = "random", random_seed: int = 0) -> list[Dataset]:
        """Equal shares: shuffled, in the rows' own order, or sorted by the first column."""
        order = np.arange(len(self))
        if split == "random":
            np.random.default_rng(random_seed).shuffle(order)
        elif split == "sorted":
            order = np.argsort(self.values[:, 0], kind="stable")
        return [self[share] for share in np.array_split(order, nodes)]

    def grouped(self, keys: Iterable[Label]) -> dict[Label, Dataset]:
        """The rows under each key, given one key a row."""
        places: dict[Label, list[int]] = {}
        for place, key in enumerate(keys):
            places.setdefault(key, []).append(place)
        return {key: self[np.array(group)] for key, group in places.items()}


def plain_columns(count: int) -> tuple[Column, ...]:
    return tuple(Column(f"x{place + 1}") for place in range(count))


def streams_of(
    rows: Dataset | ArrayLike, settings: ProtocolSettings | None = None, name: str = "default"
) -> SharedStreams:
    """One stream, summarised as a node with these settings would hold it."""
    settings = settings or ProtocolSettings()
    rows = rows if isinstance(rows, Dataset) else Dataset.of(rows)
    columns = plain_columns(rows.columns)
    summaries = {
        label: Summary.of_rows(
            columns, part.values, part.weights, settings.stored_kernels, settings.merge_cost
        )
        for label, part in rows.grouped(rows.labels).items()
    }
    return SharedStreams([SharedStream(name, Definition(columns), 0, summaries)])


def summaries_in(streams: SharedStreams, name: str = "default") -> Mapping[Label, Summary]:
    """Those of the heaviest stream of that name."""
    variants = streams.named(name)
    return variants[0].summaries if variants else {}


def summary_in(streams: SharedStreams, name: str = "default") -> Summary | None:
    """A stream's rows, whatever their labels; None if it has none."""
    summaries = list(summaries_in(streams, name).values())
    return Summary.union(summaries) if summaries else None


def kernels_in(streams: SharedStreams) -> Kernels | None:
    summary = summary_in(streams)
    return summary.kernels if summary else None
