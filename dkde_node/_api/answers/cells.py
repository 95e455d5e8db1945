"""The groups and steps of an answer: each cell's figures, its support and its interval."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dkde_node._api.answers import confidence
from dkde_node._api.answers.breakdown import Breakdown, Figures, Measure, broken_down
from dkde_node._api.answers.density import choice_of
from dkde_node._api.answers.subject import QueriedStream, Subject
from dkde_node._api.shapes import parameters as asked
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.support import FEWEST_ROWS


class Judged(NamedTuple):
    """A cell's figures, with the fields that say how far to trust them."""

    figures: Figures
    support: float | None
    sides: confidence.Sides | tuple[()] = ()


def one_by_one(
    subject: Subject,
    parameters: asked.BaseParameters,
    key: object,
    size: int,
    of_one: Callable[[Kde], Judged],
) -> Measure:
    name, definition = subject.stream.name, subject.stream.definition
    choice = choice_of(parameters, None)

    def of_all(cells: Summaries) -> list[Any]:
        alone = (QueriedStream(name, definition, {None: cell}) for cell in cells.values())
        return [of_one(stream.kde(choice)) for stream in alone]

    is_slow = bool(choice.kernels or choice.given)
    return Measure(of_all, (key, choice, definition.bandwidth), size, is_slow)


def split(
    subject: Subject,
    parameters: asked.BreakdownParameters,
    measure: Measure,
    group: type,
    step: type,
) -> tuple[Subject, dict[str, Any]]:
    """The answer's `groups` and `steps` in those shapes, and the subject with their caveats."""
    subject, parts = broken_down(subject, parameters, measure)
    subject = _with_thin_cells_noted(subject, parts) if parameters.given else subject
    return subject, _shaped(parts, group, step)


def counts_in(parts: dict[str, Any]) -> list[float]:
    """Of every group and step that `split` has given."""
    groups = parts.get("groups") or ()
    steps = (step for group in groups for step in group.steps or ())
    return [cell.count for cell in (*groups, *steps, *(parts.get("steps") or ()))]


def _with_thin_cells_noted(subject: Subject, parts: Breakdown) -> Subject:
    cells: list[Any] = [step[3] for step in parts.steps or ()]
    for group in parts.groups or ():
        cells += [group[2], *(step[3] for step in group[3] or ())]
    if thin := sum(cell is not None and cell.support < FEWEST_ROWS for cell in cells):
        caveat = (
            f"in {thin:,} group(s) or step(s), fewer than {FEWEST_ROWS} rows lie near the given "
            "values; see the `support` of each"
        )
        subject = subject._replace(caveats=(*subject.caveats, caveat))
    return subject


def _shaped(parts: Breakdown, group: type, step: type) -> dict[str, Any]:
    def fields(cell: Any, *between: object) -> tuple[object, ...]:
        if isinstance(cell, Judged):
            return cell.figures, *between, cell.support, *cell.sides
        return cell, *between

    def steps(found: list[tuple[Any, ...]] | None) -> list[object] | None:
        return None if found is None else [step(*one[:3], *fields(one[3])) for one in found]

    groups = parts.groups and [group(*g[:2], *fields(g[2], steps(g[3]))) for g in parts.groups]
    return {"groups": groups, "steps": steps(parts.steps)}
