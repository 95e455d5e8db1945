"""The answers about one column: its quantiles and its cdf."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dkde_node._api.answers import confidence, sites
from dkde_node._api.answers.breakdown import Figures, Measure, to_break_down
from dkde_node._api.answers.cells import Judged, counts_in, one_by_one, split
from dkde_node._api.answers.density import Head, cached_kde, choice_of, head, or_null
from dkde_node._api.answers.subject import Subject, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries
from dkde_node._density.queries.figures import figures_of
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.shares import shares_below
from dkde_node._model.definition import Column


class _Question(NamedTuple):
    """What is asked of a column, at some levels or at some values."""

    places: Sequence[float]
    is_of_levels: bool
    of_one: Callable[[Kde, int], Figures]
    of_many: Callable[[Summaries, Column, int, Sequence[float]], list[Figures]]
    sides: Callable[[Kde, int, Sequence[float], Figures, float], confidence.Sides]
    cells: tuple[type, type]  # the shapes of a group and of a step


def quantiles(
    subjects: Subjects, parameters: asked.QuantilesParameters, _: None
) -> shapes.QuantilesAnswer:
    def of_one(kde: Kde, index: int) -> Figures:
        values: Figures = kde.distribution(index, parameters.smooth).quantile(q).tolist()
        return values

    q, cells = parameters.q, (shapes.QuantilesGroup, shapes.QuantilesStep)
    question = _Question(q, True, of_one, _quantiles_of, confidence.of_quantiles, cells)
    start, values, more = _answered(subjects, parameters, question)
    return shapes.QuantilesAnswer(*start, q=q, values=values, **more)


def cdf(subjects: Subjects, parameters: asked.CdfParameters, _: None) -> shapes.CdfAnswer:
    def of_one(kde: Kde, index: int) -> Figures:
        return or_null(kde.distribution(index, parameters.smooth).cdf(parameters.at))

    cells = shapes.CdfGroup, shapes.CdfStep
    question = _Question(parameters.at, False, of_one, _shares_of, confidence.of_cdf, cells)
    start, shares, more = _answered(subjects, parameters, question)
    return shapes.CdfAnswer(*start, cdf=shares, **more)


def table_is_quick(subjects: Subjects, parameters: asked.ColumnParameters, _: None) -> bool:
    if parameters.smooth or parameters.kernels or parameters.by or parameters.step:
        return False
    if parameters.interval:
        return False
    found = cached_kde(subjects, parameters)
    if found is None or (column := parameters.column or found.names[0]) not in found.names:
        return False
    return found.names.index(column) in found.tables


def _answered(
    subjects: Subjects, parameters: asked.ColumnParameters, question: _Question
) -> tuple[Head, Figures, dict[str, Any]]:
    """The head of the answer, its figures, and the fields that only some parameters add."""
    subject = to_break_down(subjects, parameters)
    kde = subject.stream.kde(choice_of(parameters, parameters.label))
    index, places = kde.index(parameters.column), question.places
    figures = question.of_one(kde, index)
    if question.is_of_levels:
        subject = sites.with_column_noted(subject, kde, index, figures, places)
    else:
        subject = sites.with_column_noted(subject, kde, index, places, figures)
        subject = sites.with_edges_noted(subject, kde, {index: places})
    more: dict[str, Any] = {}
    if interval := parameters.interval:
        sides = question.sides(kde, index, places, figures, interval)
        more |= zip(("lower", "upper"), sides, strict=False)
        if question.is_of_levels and sides:
            subject = confidence.with_open_sides_noted(subject, places, sides, interval)
    if parameters.by or parameters.step:
        subject, parts = _in_cells(subject, parameters, question, kde, index)
        more |= parts
    return head(subject, kde, parameters.smooth, index), figures, more


def _in_cells(
    subject: Subject, parameters: asked.ColumnParameters, question: _Question, kde: Kde, index: int
) -> tuple[Subject, dict[str, Any]]:
    places, is_of_levels, interval = question.places, question.is_of_levels, parameters.interval

    def judged(own: Kde) -> Judged:
        figures = question.of_one(own, index)
        sides = question.sides(own, index, places, figures, interval) if interval else ()
        return Judged(figures, own.support, sides)

    def at_once(cells: Summaries) -> list[Figures]:
        return question.of_many(cells, kde.columns[index], index, places)

    quick = at_once if is_of_levels or not kde.columns[index].period else None
    what = is_of_levels, *places
    measure = _measure(subject, parameters, what, len(places), quick, judged, index)
    subject, parts = split(subject, parameters, measure, *question.cells)
    levels = places if is_of_levels else ()
    return sites.with_cells_noted(subject, kde, counts_in(parts), levels), parts


def _quantiles_of(
    cells: Summaries, column: Column, index: int, q: Sequence[float]
) -> list[Figures]:
    found = figures_of(cells.marginal(index), NO_SUMMARIES, [column], q).first
    by_key = dict(zip(found.labels, found.quantiles[0].tolist(), strict=True))
    return [by_key[key] for key in cells]


def _shares_of(cells: Summaries, column: Column, index: int, at: Sequence[float]) -> list[Figures]:
    return list(map(or_null, shares_below(cells, column, index, np.array(at))))


def _measure(
    subject: Subject,
    parameters: asked.ColumnParameters,
    what: tuple[object, ...],
    size: int,
    at_once: Callable[[Summaries], Sequence[Figures]] | None,
    of_one: Callable[[Kde], Judged],
    index: int,
) -> Measure:
    key = what, parameters.column, parameters.smooth, parameters.interval
    column = None if parameters.given else index
    is_plain = not (parameters.smooth or parameters.kernels or parameters.given)
    if at_once is None or parameters.interval or not is_plain:
        measure = one_by_one(subject, parameters, key, size, of_one)
        return measure._replace(is_slow=True, column=column)
    return Measure(at_once, key, size, column=column)
