"""`by` and `step`: one figure for each group of series, each stretch of time, or both."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from dkde_node import _limits as limits
from dkde_node._api.answers.selection import (
    check_tags,
    in_span,
    narrowed,
    selected,
    where_of,
    with_overflow_noted,
)
from dkde_node._api.answers.subject import Span, Subject, Subjects, matches
from dkde_node._api.shapes.parameters import BreakdownParameters
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._errors import LimitError
from dkde_node._model.series import SeriesKey, label_of, tags_of

Figures = list[Any]  # of one cell

_LABEL = "label"  # which `by` takes for the label, unless a tag has that name
_KERNELS = 256  # of a cell
_CELLS_AT_ONCE = 500
_ALL = "[]"  # the one group of a query without `by`


class Measure(NamedTuple):
    of: Callable[[Summaries], Sequence[Figures]]  # for each series
    key: Hashable  # tells it from every other measure of the same stream
    size: int  # of its figures
    is_slow: bool = False
    column: int | None = None  # the only one that it reads


class Cell(NamedTuple):
    weight: float
    figures: Figures | None


class Breakdown(NamedTuple):
    """Each field is the arguments of the answer's own structs."""

    groups: list[tuple[dict[str, str | None], float, Figures, list[tuple[Any, ...]] | None]] | None
    steps: list[tuple[Any, ...]] | None


def to_break_down(subjects: Subjects, parameters: BreakdownParameters) -> Subject:
    if parameters.step is None or parameters.last is not None or parameters.ago:
        return selected(subjects, parameters)
    return narrowed(in_span(subjects(parameters.scope), None, 0), parameters.where, None, 0)


def broken_down(
    subject: Subject, parameters: BreakdownParameters, measure: Measure
) -> tuple[Subject, Breakdown]:
    names = _names(subject, parameters.by)
    where, label = where_of(parameters.where), parameters.label
    by_label = _LABEL not in subject.stream.definition.tags

    def grouping(names: Sequence[str]) -> Callable[[SeriesKey], str | None]:
        def group_of(key: SeriesKey) -> str | None:
            if not matches(key, where) or label not in (None, label_of(key)):
                return None
            tags = {_LABEL: label_of(key), **tags_of(key)} if by_label else tags_of(key)
            return msgspec.json.encode([tags.get(name) for name in names]).decode()

        return group_of

    series = subject.stream.series
    groups = _grouped(series, grouping(names), subject) if names else None
    spans = _spans(subject, parameters.step)
    _check_size(len(groups or ()), len(spans), measure)

    def steps_of(names: Sequence[str], count: int) -> list[dict[str, Cell]]:
        key = subject.stream.definition.columns, measure.key, where, label, tuple(names)
        return _steps(subject, spans, grouping(names), measure, key, count) if spans else []

    def timeline(cells: list[dict[str, Cell]], group: str) -> list[tuple[Any, ...]] | None:
        found = [(*at, *own.get(group, (0.0, None))) for at, own in zip(spans, cells, strict=True)]
        return found if spans else None

    steps = timeline(steps_of((), 1), _ALL)
    if groups is None:
        return subject, Breakdown(None, steps)
    cells = steps_of(names, len(groups))
    rows = [
        (dict(zip(names, msgspec.json.decode(group), strict=True)), *cell, timeline(cells, group))
        for group, cell in sorted(_cells(groups, measure), key=lambda one: (-one[1].weight, one[0]))
    ]
    return with_overflow_noted(subject, series), Breakdown(rows, steps)  # type: ignore[arg-type]


def _names(subject: Subject, by: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(name for text in by for name in text.split(",")))
    check_tags(subject, (name for name in names if name != _LABEL), "by")
    return names


def _grouped(
    series: Summaries, group_of: Callable[[SeriesKey], str | None], subject: Subject
) -> Summaries:
    kept = {at: group for at, key in enumerate(series) if (group := group_of(key)) is not None}
    if not kept:
        return Summaries.of({})
    groups = series.taken(list(kept)).regrouped(list(kept.values()))
    return groups.trimmed(
        max(_KERNELS, series.largest), "balanced", subject.stream.definition.columns
    )


def _spans(subject: Subject, step_s: float | None) -> list[Span]:
    if step_s is None:
        return []
    assert subject.past is not None
    assert subject.span is not None
    length_s = subject.span.end - subject.span.start
    if length_s / step_s > limits.MAX_STEPS:
        raise LimitError(
            f"{length_s:,.0f} s in steps of {step_s:g} s are over the limit of "
            f"{limits.MAX_STEPS:,} steps; give a longer `step`, or a shorter `last`"
        )
    return subject.past.steps(subject.span, step_s)


def _check_size(groups: int, steps: int, measure: Measure) -> None:
    cells = max(groups, 1) * max(steps, 1)
    most = limits.MAX_SLOW_CELLS if measure.is_slow else limits.MAX_CELLS
    most = min(most, limits.MAX_FIGURES // measure.size)
    if cells > most:
        raise LimitError(
            f"{max(groups, 1):,} group(s) of {max(steps, 1):,} step(s) are over the limit of "
            f"{most:,} for this query; narrow it with `where.`, or give a longer `step`"
        )


def _cells(summaries: Summaries, measure: Measure) -> Iterator[tuple[str, Cell]]:
    counted = summaries
    if summaries.margins and summaries.margins[-1] and measure.column is not None:
        counted = summaries.marginal(measure.column)
        summaries = summaries.taken(summaries.places_of(counted))
    figures = measure.of(summaries) if summaries else ()
    for key, weight, own in zip(summaries, counted.counts.tolist(), figures, strict=True):
        yield key or "", Cell(weight, own)


def _steps(
    subject: Subject,
    spans: list[Span],
    group_of: Callable[[SeriesKey], str | None],
    measure: Measure,
    key: Hashable,
    groups: int,
) -> list[dict[str, Cell]]:
    """Old slices seldom change, so most of a timeline's steps are remembered from the last time."""
    past = subject.past
    assert past is not None
    keys = [(past.marks(span), key) for span in spans]
    found: list[dict[str, Cell] | None]
    found = [past.memory.get(own) if own[0] else {} for own in keys]
    missing = [at for at, cells in enumerate(found) if cells is None]
    at_once = max(1, _CELLS_AT_ONCE // max(groups, 1))
    for start in range(0, len(missing), at_once):
        places = missing[start : start + at_once]
        fresh: list[dict[str, Cell]] = [{} for _ in places]
        for name, cell in _cells(past.by_span([spans[at] for at in places], group_of), measure):
            place, _, group = name.partition(" ")
            fresh[int(place)][group] = cell
        for at, cells in zip(places, fresh, strict=True):
            found[at] = cells
            past.memory.put(keys[at], cells, 400 + len(cells) * (300 + 32 * measure.size))
    return [cells or {} for cells in found]
