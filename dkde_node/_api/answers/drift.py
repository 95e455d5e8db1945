"""The answer to `drift`: this node against the cluster, or the estimate against the baseline."""

from dkde_node._api.answers.density import choice_of, head
from dkde_node._api.answers.subject import Choice, Subjects
from dkde_node._api.shapes import queries as shapes
from dkde_node._density.density import Density
from dkde_node._density.queries.distances import hellinger, kolmogorov_smirnov
from dkde_node._density.queries.kde import Kde
from dkde_node._errors import ConflictError


def drift(subjects: Subjects, parameters: shapes.DriftParameters, _: None) -> shapes.DriftAnswer:
    subject, local = subjects(parameters.scope), subjects("local").stream
    other = local if parameters.against == "cluster" else subjects("baseline").stream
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
