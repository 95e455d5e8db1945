"""The answer to `drift`: this node against the cluster, or the estimate against an earlier one."""

from dkde_node._api.answers.density import choice_of, head
from dkde_node._api.answers.selection import narrowed, selected
from dkde_node._api.answers.subject import Choice, Subject, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._density.density import Density
from dkde_node._density.queries.distances import hellinger, kolmogorov_smirnov
from dkde_node._density.queries.kde import Kde
from dkde_node._errors import ConflictError, InputError


def drift(subjects: Subjects, parameters: asked.DriftParameters, _: None) -> shapes.DriftAnswer:
    (subject, against), local = _sides(subjects, parameters), subjects("local").stream
    other = against.stream
    subject = subject._replace(caveats=(*dict.fromkeys(subject.caveats + against.caveats),))
    local = other if parameters.against == "cluster" else local
    if other.definition.columns != subject.stream.definition.columns:
        raise ConflictError(
            "the two sides have different columns; define the stream alike on every node, "
            "and freeze a new baseline"
        )
    choice = choice_of(parameters, parameters.label)
    ours, theirs = subject.stream.kde(choice), other.kde(choice)
    own_rows = local.kde(Choice(choice.label)).count if local.holds(choice.label) else 0.0
    return shapes.DriftAnswer(
        *head(subject, ours, smooth=False),
        distance=_distance(ours, theirs),
        by_column={
            name: kolmogorov_smirnov(ours.table(at), theirs.table(at))
            for at, name in enumerate(ours.names)
        },
        local_count=own_rows,
    )


def _sides(subjects: Subjects, parameters: asked.DriftParameters) -> tuple[Subject, Subject]:
    where, last, ago = parameters.where, parameters.last, parameters.ago
    if parameters.against == "baseline":
        return selected(subjects, parameters), narrowed(subjects("baseline"), where, None, 0)
    if parameters.against == "cluster":
        return selected(subjects, parameters), narrowed(subjects("local"), where, last, ago)
    if not ago:
        raise InputError("`against=past` needs `ago`: how many seconds to look back")
    subject = subjects(parameters.scope)
    last = last or subject.stream.definition.window_s or ago
    return narrowed(subject, where, last, 0), narrowed(subject, where, last, ago)


def _distance(first: Kde, second: Kde) -> float:
    """Both sides get one bandwidth, so that a difference in size alone is no drift.

    It is the larger side's, widened by the usual rate to suit the smaller side's rows.
    """
    small, large = sorted((first, second), key=lambda side: side.summary.effective_size)
    matrix = large.bandwidth.matrix
    if large.bandwidth.rule != "fixed":
        ratio = large.summary.effective_size / small.summary.effective_size
        matrix = matrix * ratio ** (2 / (len(matrix) + 4))
    return hellinger(
        *(Density(side.data.widened(matrix), side.columns) for side in (first, second))
    )
