"""The answer that describes a stream: its definition, moments, classes, tags and warnings."""

import math
from typing import Any

import numpy as np

from dkde_node._api.answers.breakdown import Figures, to_break_down
from dkde_node._api.answers.cells import Judged, one_by_one, split
from dkde_node._api.answers.density import choice_of, head, or_null
from dkde_node._api.answers.sites import on_extremes
from dkde_node._api.answers.subject import QueriedStream, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.moments import correlation_of, covariance_of, medians_of
from dkde_node._model.series import tags_of


def summary(
    subjects: Subjects, parameters: asked.BreakdownParameters, _: None
) -> shapes.SummaryAnswer:
    subject = to_break_down(subjects, parameters)
    stream = subject.stream
    rule = parameters.bandwidth or stream.definition.bandwidth
    found = None
    if stream.holds(parameters.label):
        found = stream.kde(choice_of(parameters, parameters.label))
    parts: dict[str, Any] = {}
    if parameters.by or parameters.step:
        measure = one_by_one(subject, parameters, "mean", len(stream.definition.columns), _mean)
        subject, parts = split(subject, parameters, measure, shapes.MeanGroup, shapes.MeanStep)
    joint = found if found and not found.whole.is_blank else None
    *start, caveats = head(subject, found)
    remarks = [*caveats, *subject.warnings(), *(_warnings(joint) if joint else ())]
    remarks += on_extremes(subject)
    covariance = covariance_of(joint) if joint else None
    return shapes.SummaryAnswer(
        *start,
        name=stream.name,
        definition=stream.definition,
        columns=found.columns if found else stream.definition.columns,
        kernels=len(joint.export()[0]) if joint else 0,
        bandwidth=joint.widths.tolist() if joint else None,
        bandwidth_rule=rule if isinstance(rule, str) else "fixed",
        mean=_mean(found).figures if found else None,
        min=_where_known(found, found.summary.minimum) if found else None,
        max=_where_known(found, found.summary.maximum) if found else None,
        classes=stream.classes,
        class_counts={label: stream.summaries[label].count for label in stream.classes},
        warnings=list(dict.fromkeys(remarks)),
        column_counts=_column_counts(found) if found and found.whole.gaps else None,
        tags=_tag_counts(stream),
        median=or_null(medians_of(found)) if found else None,
        covariance=None if covariance is None else list(map(or_null, covariance)),
        correlation=None if covariance is None else list(map(or_null, correlation_of(covariance))),
        **parts,
    )


def _mean(kde: Kde) -> Judged:
    return Judged(or_null(np.array(kde.mean)), kde.support)


def _where_known(kde: Kde, values: Floats) -> Figures:
    margins = kde.whole.margins
    return [None if margins and not margins[at] else one for at, one in enumerate(values.tolist())]


def _column_counts(kde: Kde) -> list[float]:
    return [margin.count if margin else 0.0 for margin in kde.whole.margins[:-1]]


def _warnings(kde: Kde) -> list[str]:
    bandwidth = kde.bandwidth
    warnings = [
        f"column {kde.names[at]!r} is constant or rounded, so its bandwidth is at the floor "
        f"of {math.sqrt(bandwidth.matrix[at, at]):.3g}; set `bandwidth` to choose another"
        for at in bandwidth.floored
    ]
    if bandwidth.dependent:
        warnings.append(
            "the columns are linearly dependent, so the density is a thin sheet of arbitrary "
            "height; drop a column that follows from the others, or set `bandwidth`"
        )
    return warnings


def _tag_counts(stream: QueriedStream) -> dict[str, dict[str, float]] | None:
    found: dict[str, dict[str, float]] = {name: {} for name in stream.definition.tags}
    for key, count in zip(stream.series, stream.series.counts.tolist(), strict=True):
        for name, value in tags_of(key).items():
            own = found.setdefault(name, {})
            own[value] = own.get(value, 0.0) + count
    ranked = {n: dict(sorted(own.items(), key=lambda i: (-i[1], i[0]))) for n, own in found.items()}
    return ranked or None
