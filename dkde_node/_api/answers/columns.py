"""The answers about one column, and the summary. These take `by` and `step`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dkde_node._api.answers.breakdown import Breakdown, Figures, Measure, broken_down, to_break_down
from dkde_node._api.answers.density import cached_kde, choice_of, head, or_null
from dkde_node._api.answers.subject import QueriedStream, Subject, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries
from dkde_node._density.queries.figures import figures_of
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.shares import shares_below
from dkde_node._model.series import tags_of

_WHOLE = Breakdown(None, None)


def summary(
    subjects: Subjects, parameters: asked.BreakdownParameters, _: None
) -> shapes.SummaryAnswer:
    subject = to_break_down(subjects, parameters)
    stream = subject.stream
    rule = parameters.bandwidth or stream.definition.bandwidth
    found = None
    if stream.holds(parameters.label):
        found = stream.kde(choice_of(parameters, parameters.label))
    parts = _WHOLE
    if parameters.by or parameters.step:
        measure = _one_by_one(subject, parameters, "mean", len(stream.definition.columns), _mean)
        subject, parts = broken_down(subject, parameters, measure)
    remarks = [*subject.caveats, *subject.warnings(), *(_warnings(found) if found else ())]
    return shapes.SummaryAnswer(
        *head(subject, found)[:-1],
        name=stream.name,
        definition=stream.definition,
        columns=found.columns if found else stream.definition.columns,
        kernels=len(found.export()[0]) if found else 0,
        bandwidth=found.widths.tolist() if found else None,
        bandwidth_rule=rule if isinstance(rule, str) else "fixed",
        mean=found.mean if found else None,
        min=found.summary.minimum.tolist() if found else None,
        max=found.summary.maximum.tolist() if found else None,
        classes=stream.classes,
        class_counts={label: stream.summaries[label].count for label in stream.classes},
        warnings=list(dict.fromkeys(remarks)),
        tags=_tag_counts(stream),
        **_shaped(parts, shapes.MeanGroup, shapes.MeanStep),
    )


def _mean(kde: Kde) -> Figures:
    return kde.mean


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
    for key, count in zip(
        stream.series, stream.series.counts.tolist() if stream.series else (), strict=True
    ):
        for name, value in tags_of(key).items():
            own = found.setdefault(name, {})
            own[value] = own.get(value, 0.0) + count
    ranked = {n: dict(sorted(own.items(), key=lambda i: (-i[1], i[0]))) for n, own in found.items()}
    return ranked or None


def quantiles(
    subjects: Subjects, parameters: asked.QuantilesParameters, _: None
) -> shapes.QuantilesAnswer:
    subject, q, smooth = to_break_down(subjects, parameters), parameters.q, parameters.smooth
    kde = subject.stream.kde(choice_of(parameters, parameters.label))
    index = kde.index(parameters.column)
    values = kde.distribution(index, smooth).quantile(q).tolist()
    if not (parameters.by or parameters.step):
        return shapes.QuantilesAnswer(*head(subject, kde, smooth), q=q, values=values)

    def at_once(cells: Summaries) -> list[Figures]:
        figures = figures_of(cells.marginal(index), NO_SUMMARIES, [kde.columns[index]], q)
        return list(figures.first.quantiles[0].tolist())

    def of_one(own: Kde) -> Figures:
        return list(own.distribution(index, smooth).quantile(q).tolist())

    measure = _measure(subject, parameters, ("q", *q), len(q), at_once, of_one)
    subject, parts = broken_down(subject, parameters, measure)
    shaped = _shaped(parts, shapes.QuantilesGroup, shapes.QuantilesStep)
    return shapes.QuantilesAnswer(*head(subject, kde, smooth), q=q, values=values, **shaped)


def cdf(subjects: Subjects, parameters: asked.CdfParameters, _: None) -> shapes.CdfAnswer:
    subject, at, smooth = to_break_down(subjects, parameters), parameters.at, parameters.smooth
    kde = subject.stream.kde(choice_of(parameters, parameters.label))
    index = kde.index(parameters.column)

    def of_one(own: Kde) -> Figures:
        return or_null(own.distribution(index, smooth).cdf(at))

    if not (parameters.by or parameters.step):
        return shapes.CdfAnswer(*head(subject, kde, smooth), cdf=of_one(kde))

    def at_once(cells: Summaries) -> list[Figures]:
        return list(map(or_null, shares_below(cells, kde.columns[index], index, np.array(at))))

    quick = None if kde.columns[index].period else at_once
    measure = _measure(subject, parameters, ("at", *at), len(at), quick, of_one)
    subject, parts = broken_down(subject, parameters, measure)
    shaped = _shaped(parts, shapes.CdfGroup, shapes.CdfStep)
    return shapes.CdfAnswer(*head(subject, kde, smooth), cdf=of_one(kde), **shaped)


def table_is_quick(subjects: Subjects, parameters: asked.ColumnParameters, _: None) -> bool:
    if parameters.smooth or parameters.kernels or parameters.by or parameters.step:
        return False
    found = cached_kde(subjects, parameters)
    if found is None or (column := parameters.column or found.names[0]) not in found.names:
        return False
    return found.names.index(column) in found.tables


def _measure(
    subject: Subject,
    parameters: asked.ColumnParameters,
    what: tuple[object, ...],
    size: int,
    at_once: Callable[[Summaries], Sequence[Figures]] | None,
    of_one: Callable[[Kde], Figures],
) -> Measure:
    key = what, parameters.column, parameters.smooth
    if at_once is None or parameters.smooth or parameters.kernels or parameters.given:
        return _one_by_one(subject, parameters, key, size, of_one)._replace(is_slow=True)
    return Measure(at_once, key, size)


def _one_by_one(
    subject: Subject,
    parameters: asked.BaseParameters,
    key: object,
    size: int,
    of_one: Callable[[Kde], Figures],
) -> Measure:
    name, definition = subject.stream.name, subject.stream.definition
    choice = choice_of(parameters, None)

    def of_all(cells: Summaries) -> list[Figures]:
        alone = (QueriedStream(name, definition, {None: cell}) for cell in cells.values())
        return [of_one(stream.kde(choice)) for stream in alone]

    is_slow = bool(choice.kernels or choice.given)
    return Measure(of_all, (key, choice, definition.bandwidth), size, is_slow)


def _shaped(parts: Breakdown, group: type, step: type) -> dict[str, Any]:
    def steps(found: list[tuple[Any, ...]] | None) -> list[object] | None:
        return None if found is None else [step(*one) for one in found]

    groups = None if parts.groups is None else [group(*g[:3], steps(g[3])) for g in parts.groups]
    return {"groups": groups, "steps": steps(parts.steps)}
