"""Snapshot format 1, which `v2` reads and writes. It never changes, since files are kept."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from dkde_node import _limits as limits
from dkde_node._density import arguments
from dkde_node._density.columns.units import faults
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._errors import InputError
from dkde_node._model import definition_v1
from dkde_node._model.definition import Column

FORMAT = 1
_KERNELS = Meta(min_length=1, max_length=1024)
_Weight = Annotated[float, Meta(ge=1e-200, le=1e100)]
_Label = Annotated[str, Meta(min_length=1, max_length=200)]
_LARGEST_LOG = 746.0  # of any float64


class SnapshotPart(Struct, frozen=True):
    """The unsmoothed kernels of one label. Those of a log column hold natural logarithms."""

    label: Annotated[_Label | None, Meta(description="null for the rows that have none.")]
    weights: Annotated[list[_Weight], _KERNELS]
    means: Annotated[list[list[float]], _KERNELS]
    covariances: Annotated[list[list[list[float]]], _KERNELS]
    min: list[float]
    max: list[float]
    squared_weight: Annotated[_Weight, Meta(description="The sum of the rows' squared weights.")]


class SnapshotAnswer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It starts with the same fields as every other answer."""

    scope: Literal["cluster", "live", "local", "baseline"]
    round: int | None
    age_s: float | None
    converged: bool
    imbalance: float
    nodes: int
    count: float
    sparse: None = None
    snapshot_format: int
    name: str
    definition: definition_v1.DefinitionV1
    parts: Annotated[list[SnapshotPart], Meta(max_length=1001)]  # release 0.1.0 reads 400
    warnings: list[str]


def part_of(label: str | None, summary: Summary) -> SnapshotPart:
    return SnapshotPart(
        label,
        summary.kernels.weights.tolist(),
        summary.kernels.means.tolist(),
        summary.kernels.covariances.tolist(),
        summary.minimum.tolist(),
        summary.maximum.tolist(),
        float(summary.squared_weight),
    )


def summary_of(part: SnapshotPart, columns: tuple[Column, ...]) -> Summary:
    count, width = len(part.weights), len(columns)
    means = arguments.numbers("means", part.means)
    covariances = arguments.numbers("covariances", part.covariances)
    shapes = means.shape, covariances.shape, len(part.min), len(part.max)
    if shapes != ((count, width), (count, width, width), width, width):
        raise InputError(f"a part's arrays do not fit its {count} weights and {width} columns")
    arguments.covariances("covariances", covariances, covariances.shape)
    for values, column in zip(means.T, columns, strict=True):
        reach = _LARGEST_LOG if column.scale == "log" else 2 * limits.MAX_MAGNITUDE
        arguments.finite("means", values, reach)
    ends = np.array([part.min, part.max])
    if (ends[0] > ends[1]).any() or any(rows.any() for rows in faults(columns, ends).values()):
        raise InputError("a part's `min` and `max` are out of order, or outside their columns")
    kernels = Kernels(np.array(part.weights), means, covariances)
    return Summary(kernels, ends[0], ends[1], part.squared_weight)
