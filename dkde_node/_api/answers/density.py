"""The answer to each query about one density."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from msgspec.structs import astuple

from dkde_node import _limits as limits
from dkde_node._api.answers.selection import selected
from dkde_node._api.answers.sites import on_few_rows, with_edges_noted
from dkde_node._api.answers.subject import ALL_ROWS, Choice, Subject, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._api.shapes.rows import Rows, rows_to_array
from dkde_node._density.density import LARGEST_LOG, Density
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.queries.grid import axis, frame_of
from dkde_node._density.queries.intervals import box_interval, holding
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.support import FEWEST_ROWS
from dkde_node._errors import InputError, LimitError

_QUICK_COST = 200_000  # about nanoseconds
_FEW_POINTS = 8

Head = tuple[Any, ...]  # the fields of `shapes.Answer`, in order


def choice_of(parameters: asked.BaseParameters, label: str | None) -> Choice:
    if label is None and not (parameters.bandwidth or parameters.kernels or parameters.given):
        return ALL_ROWS
    given = tuple(sorted(parameters.given.items())) if parameters.given else ()
    return Choice(label, parameters.bandwidth, parameters.kernels, given)


def head(subject: Subject, kde: Kde | None, smooth: bool = True, column: int | None = None) -> Head:
    """`column` is the place of the only one that the answer is about."""
    fit = kde and kde.fit(smooth)
    return (
        *astuple(subject.provenance),
        0.0 if kde is None else kde.count if column is None else kde.count_in(column),
        fit and shapes.SparseFit(len(fit.kernels), fit.method, fit.distance),
        *(subject.span or (None, None)),
        kde and kde.support,
        [
            *subject.notes,
            *(kde.caveats if kde and column is None else kde.warnings if kde else ()),
            *_thin_support(kde),
            *on_few_rows(subject, kde),
        ],
    )


def _thin_support(kde: Kde | None) -> list[str]:
    if kde is None or kde.support is None or kde.support >= FEWEST_ROWS:
        return []
    rows = "no row lies" if kde.support < 0.5 else f"only about {kde.support:.2g} row(s) lie"
    return [f"{rows} near the given values, so the answer is little more than a guess"]


def or_null(values: Floats) -> shapes.MaybeNumbers:
    return cast(
        shapes.MaybeNumbers, np.where(np.isfinite(values), values, cast(Any, None)).tolist()
    )


def points_of(rows: Rows, kde: Kde) -> Floats:
    if len(rows) > limits.MAX_POINTS:
        raise LimitError(
            f"{len(rows):,} points are over the limit of {limits.MAX_POINTS:,}; send fewer"
        )
    return rows_to_array(rows, len(kde.columns))


def check_work(points: int, *densities: Density) -> None:
    most = limits.MAX_QUERY_WORK // sum(density.cost for density in densities)
    if points > most:
        raise LimitError(
            f"{points:,} points would take too long on this stream's kernels; ask for at most "
            f"{most:,} at a time, or add kernels=N"
        )


def _open(subjects: Subjects, parameters: asked.Parameters) -> tuple[Subject, Kde]:
    subject = selected(subjects, parameters)
    return subject, subject.stream.kde(choice_of(parameters, parameters.label))


def cached_kde(subjects: Subjects, parameters: asked.Parameters) -> Kde | None:
    if parameters.where or parameters.last or parameters.ago:
        return None
    return subjects(parameters.scope).stream.cached(choice_of(parameters, parameters.label))


def _logpdf(density: Density, points: Floats) -> Floats:
    check_work(len(points), density)
    return density.logpdf(points)


def _exp(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, LARGEST_LOG))


def mixture(subjects: Subjects, parameters: asked.Parameters, _: None) -> shapes.MixtureAnswer:
    subject, kde = _open(subjects, parameters)
    kernels, bandwidth = kde.export()
    return shapes.MixtureAnswer(
        *head(subject, kde),
        columns=kde.columns,
        weights=(kernels.weights / kernels.weight).tolist(),
        means=kernels.means.tolist(),
        covariances=kernels.covariances.tolist(),
        bandwidth=bandwidth.tolist(),
    )


def pdf(subjects: Subjects, parameters: asked.PdfParameters, _: None) -> shapes.PdfAnswer:
    subject, kde = _open(subjects, parameters)
    densities: shapes.MaybeNumbers = []
    logs: shapes.MaybeNumbers = []
    for point in parameters.at:
        if len(point) != len(kde.columns):
            raise InputError(
                f"`at` has {len(point)} values for the columns {kde.names}; give one value "
                "per column, and repeat `at` for more points"
            )
        log = kde.density.logpdf_at(point)
        densities.append(None if math.isnan(log) else math.exp(min(log, LARGEST_LOG)))
        logs.append(log if math.isfinite(log) else None)
    return shapes.PdfAnswer(*head(subject, kde), pdf=densities, logpdf=logs)


def pdf_is_quick(subjects: Subjects, parameters: asked.PdfParameters, _: None) -> bool:
    found, points = cached_kde(subjects, parameters), len(parameters.at)
    if found is None or not found.has_density or points > _FEW_POINTS:
        return False
    return found.density.images is not None and points * found.density.cost < _QUICK_COST


def pdf_batch(
    subjects: Subjects, parameters: asked.Parameters, body: asked.PointsBody
) -> shapes.PdfAnswer:
    subject, kde = _open(subjects, parameters)
    points = points_of(body.points, kde)
    logs = _logpdf(kde.density, points)
    return shapes.PdfAnswer(*head(subject, kde), pdf=or_null(_exp(logs)), logpdf=or_null(logs))


def grid(subjects: Subjects, parameters: asked.GridParameters, _: None) -> shapes.GridAnswer:
    subject, kde = _open(subjects, parameters)
    names = [
        name
        for text in parameters.column or kde.names
        for name in ([text] if text in kde.names else text.split(","))
    ]
    if len(names) > 2 or len(set(names)) < len(names):
        raise InputError(f"a grid takes one or two different `column`s out of {kde.names}")
    indices, size = list(map(kde.index, names)), parameters.size
    if size ** len(names) > limits.MAX_GRID_POINTS:
        raise LimitError(
            f"a grid of {size} by {size} is over the limit of {limits.MAX_GRID_POINTS:,} points; "
            f"give a `size` of {math.isqrt(limits.MAX_GRID_POINTS)} at most"
        )
    lower = _per_column("lower", parameters.lower or None, names)
    upper = _per_column("upper", parameters.upper or None, names)
    only = indices[0] if len(indices) == 1 and kde.whole.gaps else None
    density = kde.density.marginal(indices) if only is None else kde.alone(only).density
    frame = frame_of(kde, indices) if only is None else frame_of(kde.alone(only), [0])
    axes = [axis(frame, at, size, lower[at], upper[at]) for at in range(len(names))]
    mesh = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    heights = _exp(_logpdf(density, mesh.reshape(-1, len(names))))
    return shapes.GridAnswer(
        *head(subject, kde, column=only),
        columns=names,
        axes=[values.tolist() for values in axes],
        pdf=cast(Any, heights.reshape(mesh.shape[:-1]).tolist()),
    )


def _per_column(
    field: str, values: Sequence[float | None] | None, names: list[str]
) -> Sequence[float | None]:
    if values is not None and len(values) != len(names):
        raise InputError(
            f"`{field}` has {len(values)} values for the columns {names}; give one each"
        )
    return values or [None] * len(names)


def probability(
    subjects: Subjects, parameters: asked.ProbabilityParameters, body: asked.BoxBody
) -> shapes.ProbabilityAnswer:
    subject, kde = _open(subjects, parameters)
    lower = np.array(_per_column("lower", body.lower, kde.names), dtype=float)
    upper = np.array(_per_column("upper", body.upper, kde.names), dtype=float)
    box, smooth = (np.fmax(lower, -np.inf), np.fmin(upper, np.inf)), parameters.smooth
    chance, least, most = kde.probability(*box, smooth), None, None
    if parameters.interval:
        rows = kde.unreduced
        share = rows.probability(*box, smooth=False) if smooth or rows is not kde else chance
        ends = holding(box_interval(rows, *box, share, parameters.interval), [chance])
        least, most = (end.item() for end in ends)
    cut = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper)).tolist()
    subject = with_edges_noted(subject, kde, {at: (lower[at], upper[at]) for at in cut})
    only = cut[0] if len(cut) == 1 and not smooth else None
    return shapes.ProbabilityAnswer(
        *head(subject, kde, smooth, only), probability=chance, lower=least, upper=most
    )


def draw(subjects: Subjects, parameters: asked.DrawParameters, _: None) -> shapes.DrawAnswer:
    subject, kde = _open(subjects, parameters)
    drawing = kde.density.draw if parameters.smooth else kde.rows_like_the_data
    rows = drawing(parameters.n, np.random.default_rng(parameters.seed))
    return shapes.DrawAnswer(*head(subject, kde, parameters.smooth), samples=rows.tolist())
