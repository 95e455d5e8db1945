"""The answer to `classify`: which of a stream's classes each point most likely comes from."""

import numpy as np

from dkde_node import _limits as limits
from dkde_node._api.answers.density import check_work, choice_of, head, or_null
from dkde_node._api.answers.scoring import points_to_judge, reasons_of
from dkde_node._api.answers.selection import selected
from dkde_node._api.answers.subject import Choice, QueriedStream, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._density.density import Density, own_bounds
from dkde_node._density.queries.classification import class_kernels, posteriors
from dkde_node._density.queries.subsets import column_sets, logpdf_with_gaps
from dkde_node._errors import LimitError, NoDataError


def classify(
    subjects: Subjects, parameters: asked.ClassifyParameters, body: asked.ClassifyBody
) -> shapes.ClassifyAnswer:
    subject = selected(subjects, parameters)
    stream, classes, choice = subject.stream, subject.stream.classes, choice_of(parameters, None)
    if not classes:
        raise NoDataError(
            f"stream {stream.name!r} has no labelled data in this scope; push samples with `labels`"
        )
    if len(body.points) * len(classes) > limits.MAX_POSTERIORS:
        raise LimitError(
            f"{len(body.points):,} points in {len(classes)} classes are over the limit of "
            f"{limits.MAX_POSTERIORS:,} posteriors; send at most "
            f"{limits.MAX_POSTERIORS // len(classes):,} points at a time"
        )
    pooled = stream.kde(choice)
    points = points_to_judge(body.points, stream, pooled)
    if (sets := column_sets(points)) * len(classes) > limits.MAX_CLASS_SETS:
        raise LimitError(
            f"the points' gaps make {sets:,} different sets of columns, and with {len(classes)} "
            f"classes the limit is {limits.MAX_CLASS_SETS // len(classes):,}; send fewer points"
        )
    densities = [_class_density(stream, choice, label) for label in classes]
    explain, is_equal = (
        body.explain or parameters.explain,
        "equal" in (body.priors, parameters.priors),
    )
    scorings = 1 + explain * len(pooled.columns)
    check_work(len(points), *[pooled.density] * scorings, *densities)
    reasons = reasons_of(pooled, points) if explain else (None, None)
    tails = pooled.subsets.scores(points).tails

    # A class's joint density at the given values is in proportion to its conditional one times
    # its evidence for those values, which is just what Bayes' rule needs.
    joint = np.empty((len(points), len(stream.definition.columns)))
    for at, name in enumerate(stream.definition.names):
        given = parameters.given.get(name)
        joint[:, at] = points[:, pooled.index(name)] if given is None else given
    counts = [1 if is_equal else stream.summaries[label].count for label in classes]
    chances = posteriors([logpdf_with_gaps(own, joint) for own in densities], np.log(counts))
    low, high = np.array(list(map(own_bounds, pooled.columns))).T
    known = (~((points < low) | (points > high)).any(axis=1) & ~np.isnan(tails)).tolist()
    winners = chances.argmax(axis=1).tolist()
    return shapes.ClassifyAnswer(
        *head(subject, pooled),
        labels=[classes[best] if ok else None for best, ok in zip(winners, known, strict=True)],
        classes=classes,
        posteriors=[row if ok else None for row, ok in zip(chances.tolist(), known, strict=True)],
        tail=or_null(tails),
        culprits=reasons[0],
        by_column=reasons[1],
    )


def _class_density(stream: QueriedStream, choice: Choice, label: str) -> Density:
    own = stream.kde(Choice(label, choice.bandwidth))
    pooled = stream.kde(Choice(None, choice.bandwidth))
    wanted = stream.kde(Choice(label, choice.bandwidth, choice.kernels))
    kernels = class_kernels(wanted.data, own, pooled)
    return wanted.density if kernels is None else Density(kernels, own.columns)
