"""A stream's whole model in one answer, which is also the format of a saved snapshot."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from dkde_node import _limits as limits
from dkde_node._api.answers.subject import Provenance, QueriedStream, Scope, Subject, Subjects
from dkde_node._api.shapes.queries import Answer
from dkde_node._density import arguments
from dkde_node._density.columns.units import faults
from dkde_node._density.kernels.sets import SMALLEST_WEIGHT, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._errors import InputError, NoDataError
from dkde_node._model.definition import Column, Definition, Name, check_stream_name

FORMAT = 1

_KERNELS = Meta(min_length=1, max_length=limits.MAX_KERNELS)
_Weight = Annotated[float, Meta(ge=SMALLEST_WEIGHT, le=limits.MAX_MAGNITUDE)]
_LARGEST_LOG = 746.0  # of any float64


class SnapshotParameters(Struct, frozen=True):
    scope: Annotated[Scope, Meta(description="cluster, live, local or baseline.")] = "cluster"


class SnapshotPart(Struct, frozen=True):
    """The unsmoothed kernels of one label. Those of a log column hold natural logarithms."""

    label: Annotated[Name | None, Meta(description="null for the rows that have none.")]
    weights: Annotated[list[_Weight], _KERNELS]
    means: Annotated[list[list[float]], _KERNELS]
    covariances: Annotated[list[list[list[float]]], _KERNELS]
    min: list[float]
    max: list[float]
    squared_weight: Annotated[_Weight, Meta(description="The sum of the rows' squared weights.")]


class SnapshotAnswer(Answer, frozen=True, kw_only=True):
    snapshot_format: int
    name: str
    definition: Definition
    parts: Annotated[list[SnapshotPart], Meta(max_length=limits.MAX_MIXTURES)]
    warnings: list[str]


def snapshot(subjects: Subjects, parameters: SnapshotParameters, _: None) -> SnapshotAnswer:
    subject = subjects(parameters.scope)
    stream = subject.stream
    if not stream.summaries:
        raise NoDataError(f"stream {stream.name!r} has no data in this scope; push samples first")
    return SnapshotAnswer(
        *subject.provenance,
        sum(summary.count for summary in stream.summaries.values()),
        snapshot_format=FORMAT,
        name=stream.name,
        definition=stream.definition,
        parts=[
            SnapshotPart(
                label,
                summary.kernels.weights.tolist(),
                summary.kernels.means.tolist(),
                summary.kernels.covariances.tolist(),
                summary.minimum.tolist(),
                summary.maximum.tolist(),
                float(summary.squared_weight),
            )
            for label, summary in stream.summaries.items()
        ],
        warnings=subject.warnings(),
    )


def subject_of(saved: SnapshotAnswer) -> Subject:
    """The subject that was exported, bit for bit. Whatever no node would export is refused."""
    summaries = {part.label: _summary(part, saved.definition.columns) for part in saved.parts}
    if not summaries or len(summaries) < len(saved.parts):
        raise InputError("`parts` must hold one part or more, each under a label of its own")
    return Subject(
        QueriedStream(check_stream_name(saved.name), saved.definition, summaries),
        Provenance(
            saved.scope, saved.round, saved.age_s, saved.converged, saved.imbalance, saved.nodes
        ),
        saved.warnings.copy,
    )


def _summary(part: SnapshotPart, columns: tuple[Column, ...]) -> Summary:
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
