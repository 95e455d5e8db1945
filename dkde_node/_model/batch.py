"""Rows as every source hands them to a node.

A batch is sound as a whole, but a row of it may be bad: whether it is depends on the stream, and a
bad row must be counted, not make the batch fail.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dkde_node._errors import InputError
from dkde_node._model.names import Label, check_unicode
from dkde_node._model.offered import Offered


@dataclass(frozen=True)
class Batch:
    values: NDArray[np.float64]  # (rows, columns); NaN where a cell is missing or unreadable
    labels: list[Label] | None
    weights: NDArray[np.float64] | None
    tags: Mapping[str, list[str | None]] = field(default_factory=dict)  # a row may lack one
    times: NDArray[np.float64] | None = None  # Unix seconds; NaN where one is unreadable
    counts: NDArray[np.float64] | None = None  # how many rows each stands for
    kept: Mapping[str, list[str]] = field(default_factory=dict)  # text that goes beside answers

    def __post_init__(self) -> None:
        if self.values.ndim != 2:
            raise InputError(f"the rows have the shape {self.values.shape}; give (rows, columns)")
        fields: dict[str, Sized | None] = {
            "`weights`": self.weights,
            "`labels`": self.labels,
            "`times`": self.times,
            "`counts`": self.counts,
            **{f"values of the tag {name!r}": values for name, values in self.tags.items()},
        }
        for what, given in fields.items():
            if given is not None and len(given) != len(self):
                raise InputError(
                    f"there are {len(given)} {what} for {len(self)} rows; give one a row"
                )
        for value in set().union(*self.tags.values()):
            check_unicode("the tag's value", value or "")
        for label in set(self.labels or ()):
            check_unicode("the label", label or "")

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Batch:
        return Batch(
            self.values[rows],
            None if self.labels is None else self.labels[rows],
            None if self.weights is None else self.weights[rows],
            {name: values[rows] for name, values in self.tags.items()},
            None if self.times is None else self.times[rows],
            None if self.counts is None else self.counts[rows],
            {name: texts[rows] for name, texts in self.kept.items()},
        )


@dataclass(frozen=True, slots=True)
class Upload:
    """The batches of one request, file or flush, which go in together or not at all."""

    offered: Offered | None  # None if there are no rows to tell
    batches: Iterable[Batch]
    notes: Callable[[], Iterable[str]] = tuple  # asked once the batches are read
