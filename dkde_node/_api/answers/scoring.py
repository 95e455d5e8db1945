"""The answer to `score`: how unusual each point is, and which column makes it so."""

import numpy as np

from dkde_node._api.answers.density import check_work, choice_of, head, or_null, points_of
from dkde_node._api.answers.selection import selected
from dkde_node._api.answers.subject import QueriedStream, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._api.shapes.rows import Rows
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.queries.kde import Kde


def score(
    subjects: Subjects, parameters: asked.ScoreParameters, body: asked.ScoreBody
) -> shapes.ScoreAnswer:
    subject = selected(subjects, parameters)
    kde = subject.stream.kde(choice_of(parameters, parameters.label))
    points = points_to_judge(body.points, subject.stream, kde)
    explain = body.explain or parameters.explain
    check_work(len(points), *[kde.density] * (1 + explain * len(kde.columns)))
    reasons = reasons_of(kde, points) if explain else (None, None)
    tails, logs = kde.subsets.scores(points)
    return shapes.ScoreAnswer(
        *head(subject, kde),
        tail=or_null(tails),
        logpdf=or_null(logs),
        culprits=reasons[0],
        by_column=reasons[1],
    )


def points_to_judge(rows: Rows, stream: QueriedStream, kde: Kde) -> Floats:
    """NaN is a gap. A point that can get no answer has nothing else."""
    points = points_of(rows, kde)
    bad = np.isinf(points) if stream.definition.missing == "keep" else ~np.isfinite(points)
    points[bad.any(axis=1)] = np.nan
    return points


def reasons_of(kde: Kde, points: Floats) -> tuple[list[str | None], dict[str, shapes.MaybeNumbers]]:
    culprits, tails = kde.subsets.reasons(points)
    names = [*kde.names, None]
    by_column = dict(zip(kde.names, map(or_null, tails.T), strict=True))
    return [names[at] for at in culprits.tolist()], by_column
