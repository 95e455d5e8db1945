"""The answers about one column, and the summary. These take `by` and `step`."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dkde_node._api.answers import confidence
from dkde_node._api.answers.breakdown import Breakdown, Figures, Measure, broken_down, to_break_down
from dkde_node._api.answers.density import cached_kde, choice_of, head, or_null
from dkde_node._api.answers.subject import QueriedStream, Subject, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries
from dkde_node._density.queries.figures import figures_of
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.moments import correlation_of, covariance_of, medians_of
from dkde_node._density.queries.shares import shares_below
from dkde_node._density.queries.support import FEWEST_ROWS
from dkde_node._model.series import tags_of

_WHOLE = Breakdown(None, None)


class _Judged(NamedTuple):
    """A cell's figures, with the fields that say how far to trust them."""

    figures: Figures
    support: float | None
    sides: confidence.Sides | tuple[()] = ()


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
        subject, parts = _broken_down(subject, parameters, measure)
    joint = found if found and not found.whole.is_blank else None
    *start, caveats = head(subject, found)
    remarks = [*caveats, *subject.warnings(), *(_warnings(joint) if joint else ())]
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
        **_shaped(parts, shapes.MeanGroup, shapes.MeanStep),
    )


def _mean(kde: Kde) -> _Judged:
    return _Judged(or_null(np.array(kde.mean)), kde.support)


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


def quantiles(
    subjects: Subjects, parameters: asked.QuantilesParameters, _: None
) -> shapes.QuantilesAnswer:
    subject, q, smooth = to_break_down(subjects, parameters), parameters.q, parameters.smooth
    kde = subject.stream.kde(choice_of(parameters, parameters.label))
    index = kde.index(parameters.column)

    def of_one(own: Kde) -> _Judged:
        values = own.distribution(index, smooth).quantile(q).tolist()
        if parameters.interval is None:
            return _Judged(values, own.support)
        sides = confidence.of_quantiles(own, index, q, values, parameters.interval)
        return _Judged(values, own.support, sides)

    values, _support, sides = of_one(kde)
    more: dict[str, Any] = dict(zip(("lower", "upper"), sides, strict=False))
    if sides and parameters.interval:
        subject = confidence.with_open_sides_noted(subject, q, sides, parameters.interval)
    if parameters.by or parameters.step:

        def at_once(cells: Summaries) -> list[Figures]:
            figures = figures_of(cells.marginal(index), NO_SUMMARIES, [kde.columns[index]], q)
            by_key = dict(
                zip(figures.first.labels, figures.first.quantiles[0].tolist(), strict=True)
            )
            return [by_key[key] for key in cells]

        measure = _measure(subject, parameters, ("q", *q), len(q), at_once, of_one, index)
        subject, parts = _broken_down(subject, parameters, measure)
        more |= _shaped(parts, shapes.QuantilesGroup, shapes.QuantilesStep)
    return shapes.QuantilesAnswer(*head(subject, kde, smooth, index), q=q, values=values, **more)


def cdf(subjects: Subjects, parameters: asked.CdfParameters, _: None) -> shapes.CdfAnswer:
    subject, at, smooth = to_break_down(subjects, parameters), parameters.at, parameters.smooth
    kde = subject.stream.kde(choice_of(parameters, parameters.label))
    index = kde.index(parameters.column)

    def of_one(own: Kde) -> _Judged:
        shares = or_null(own.distribution(index, smooth).cdf(at))
        if parameters.interval is None:
            return _Judged(shares, own.support)
        sides = confidence.of_cdf(own, index, at, shares, parameters.interval)
        return _Judged(shares, own.support, sides)

    shares, _support, sides = of_one(kde)
    more: dict[str, Any] = dict(zip(("lower", "upper"), sides, strict=False))
    if parameters.by or parameters.step:

        def at_once(cells: Summaries) -> list[Figures]:
            return list(map(or_null, shares_below(cells, kde.columns[index], index, np.array(at))))

        quick = None if kde.columns[index].period else at_once
        measure = _measure(subject, parameters, ("at", *at), len(at), quick, of_one, index)
        subject, parts = _broken_down(subject, parameters, measure)
        more |= _shaped(parts, shapes.CdfGroup, shapes.CdfStep)
    return shapes.CdfAnswer(*head(subject, kde, smooth, index), cdf=shares, **more)


def table_is_quick(subjects: Subjects, parameters: asked.ColumnParameters, _: None) -> bool:
    if parameters.smooth or parameters.kernels or parameters.by or parameters.step:
        return False
    if parameters.interval:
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
    of_one: Callable[[Kde], _Judged],
    index: int,
) -> Measure:
    key = what, parameters.column, parameters.smooth, parameters.interval
    column = None if parameters.given else index
    is_plain = not (parameters.smooth or parameters.kernels or parameters.given)
    if at_once is None or parameters.interval or not is_plain:
        measure = _one_by_one(subject, parameters, key, size, of_one)
        return measure._replace(is_slow=True, column=column)
    return Measure(at_once, key, size, column=column)


def _one_by_one(
    subject: Subject,
    parameters: asked.BaseParameters,
    key: object,
    size: int,
    of_one: Callable[[Kde], _Judged],
) -> Measure:
    name, definition = subject.stream.name, subject.stream.definition
    choice = choice_of(parameters, None)

    def of_all(cells: Summaries) -> list[Any]:
        alone = (QueriedStream(name, definition, {None: cell}) for cell in cells.values())
        return [of_one(stream.kde(choice)) for stream in alone]

    is_slow = bool(choice.kernels or choice.given)
    return Measure(of_all, (key, choice, definition.bandwidth), size, is_slow)


def _broken_down(
    subject: Subject, parameters: asked.BreakdownParameters, measure: Measure
) -> tuple[Subject, Breakdown]:
    subject, parts = broken_down(subject, parameters, measure)
    if not parameters.given:
        return subject, parts
    cells: list[Any] = [step[3] for step in parts.steps or ()]
    for group in parts.groups or ():
        cells += [group[2], *(step[3] for step in group[3] or ())]
    if thin := sum(cell is not None and cell.support < FEWEST_ROWS for cell in cells):
        caveat = (
            f"in {thin:,} group(s) or step(s), fewer than {FEWEST_ROWS} rows lie near the given "
            "values; see the `support` of each"
        )
        subject = subject._replace(caveats=(*subject.caveats, caveat))
    return subject, parts


def _shaped(parts: Breakdown, group: type, step: type) -> dict[str, Any]:
    def fields(cell: Any, *between: object) -> tuple[object, ...]:
        if isinstance(cell, _Judged):
            return cell.figures, *between, cell.support, *cell.sides
        return cell, *between

    def steps(found: list[tuple[Any, ...]] | None) -> list[object] | None:
        return None if found is None else [step(*one[:3], *fields(one[3])) for one in found]

    groups = parts.groups and [group(*g[:2], *fields(g[2], steps(g[3]))) for g in parts.groups]
    return {"groups": groups, "steps": steps(parts.steps)}
