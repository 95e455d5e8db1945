"""The answer to each query about one density."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from dkde_node import _limits as limits
from dkde_node._api.answers.subject import Choice, View, Views
from dkde_node._api.shapes import queries as shapes
from dkde_node._api.shapes.rows import Rows, rows_to_array
from dkde_node._density.density import LARGEST_LOG, Density
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.queries.grid import axis
from dkde_node._density.queries.kde import Estimator
from dkde_node._errors import InputError, LimitError

_QUICK_COST = 200_000  # about nanoseconds
_FEW_POINTS = 8

Head = tuple[Any, ...]  # the fields of `shapes.Answer`, in order


def choice_of(parameters: shapes.BaseParameters, label: str | None) -> Choice:
    given = tuple(sorted(parameters.given.items())) if parameters.given else ()
    return Choice(label, parameters.bandwidth, parameters.kernels, given)


def head(view: View, estimator: Estimator | None, smooth: bool = True) -> Head:
    fit = estimator and estimator.fit(smooth)
    return (
        *view.provenance,
        estimator.count if estimator else 0.0,
        fit and shapes.SparseFit(len(fit.kernels), fit.method, fit.distance),
    )


def or_null(values: Floats) -> shapes.MaybeNumbers:
    return cast(
        shapes.MaybeNumbers, np.where(np.isfinite(values), values, cast(Any, None)).tolist()
    )


def points_of(rows: Rows, estimator: Estimator) -> Floats:
    if len(rows) > limits.MAX_POINTS:
        raise LimitError(
            f"{len(rows):,} points are over the limit of {limits.MAX_POINTS:,}; send fewer"
        )
    return rows_to_array(rows, len(estimator.columns))


def check_work(points: int, *densities: Density) -> None:
    most = limits.MAX_QUERY_WORK // sum(density.cost for density in densities)
    if points > most:
        raise LimitError(
            f"{points:,} points would take too long on this stream's kernels; ask for at most "
            f"{most:,} at a time, or add kernels=N"
        )


def _open(views: Views, parameters: shapes.Parameters) -> tuple[View, Estimator]:
    view = views(parameters.scope)
    return view, view.model.estimator(choice_of(parameters, parameters.label))


def _cached(views: Views, parameters: shapes.Parameters) -> Estimator | None:
    return views(parameters.scope).model.cached(choice_of(parameters, parameters.label))


def _logpdf(density: Density, points: Floats) -> Floats:
    check_work(len(points), density)
    return density.logpdf(points)


def _exp(logs: Floats) -> Floats:
    return np.exp(np.minimum(logs, LARGEST_LOG))


def summary(views: Views, parameters: shapes.Parameters, _: None) -> shapes.SummaryAnswer:
    view = views(parameters.scope)
    model = view.model
    rule = parameters.bandwidth or model.definition.bandwidth
    found = None
    if model.holds(parameters.label):
        found = model.estimator(choice_of(parameters, parameters.label))
    return shapes.SummaryAnswer(
        *head(view, found),
        name=model.name,
        definition=model.definition,
        columns=found.columns if found else model.definition.columns,
        kernels=len(found.export()[0]) if found else 0,
        bandwidth=np.sqrt(np.diag(found.bandwidth.matrix)).tolist() if found else None,
        bandwidth_rule=rule if isinstance(rule, str) else "fixed",
        mean=found.mean if found else None,
        min=found.summary.minimum.tolist() if found else None,
        max=found.summary.maximum.tolist() if found else None,
        classes=model.classes,
        class_counts={label: model.summaries[label].count for label in model.classes},
        warnings=[*view.warnings(), *(_warnings(found) if found else ())],
    )


def _warnings(estimator: Estimator) -> list[str]:
    bandwidth = estimator.bandwidth
    warnings = [
        f"column {estimator.names[at]!r} is constant or rounded, so its bandwidth is at the floor "
        f"of {math.sqrt(bandwidth.matrix[at, at]):.3g}; set `bandwidth` to choose another"
        for at in bandwidth.floored
    ]
    if bandwidth.dependent:
        warnings.append(
            "the columns are linearly dependent, so the density is a thin sheet of arbitrary "
            "height; drop a column that follows from the others, or set `bandwidth`"
        )
    return warnings


def mixture(views: Views, parameters: shapes.Parameters, _: None) -> shapes.MixtureAnswer:
    view, estimator = _open(views, parameters)
    kernels, bandwidth = estimator.export()
    return shapes.MixtureAnswer(
        *head(view, estimator),
        columns=estimator.columns,
        weights=(kernels.weights / kernels.weight).tolist(),
        means=kernels.means.tolist(),
        covariances=kernels.covariances.tolist(),
        bandwidth=bandwidth.tolist(),
    )


def pdf(views: Views, parameters: shapes.PdfParameters, _: None) -> shapes.PdfAnswer:
    view, estimator = _open(views, parameters)
    densities: shapes.MaybeNumbers = []
    logs: shapes.MaybeNumbers = []
    for point in parameters.at:
        if len(point) != len(estimator.columns):
            raise InputError(
                f"`at` has {len(point)} values for the columns {estimator.names}; give one value "
                "per column, and repeat `at` for more points"
            )
        log = estimator.density.logpdf_at(point)
        densities.append(None if math.isnan(log) else math.exp(min(log, LARGEST_LOG)))
        logs.append(log if math.isfinite(log) else None)
    return shapes.PdfAnswer(*head(view, estimator), pdf=densities, logpdf=logs)


def pdf_is_quick(views: Views, parameters: shapes.PdfParameters, _: None) -> bool:
    found, points = _cached(views, parameters), len(parameters.at)
    if found is None or not found.has_density or points > _FEW_POINTS:
        return False
    return found.density.images is not None and points * found.density.cost < _QUICK_COST


def pdf_batch(
    views: Views, parameters: shapes.Parameters, body: shapes.PointsBody
) -> shapes.PdfAnswer:
    view, estimator = _open(views, parameters)
    points = points_of(body.points, estimator)
    logs = _logpdf(estimator.density, points)
    return shapes.PdfAnswer(*head(view, estimator), pdf=or_null(_exp(logs)), logpdf=or_null(logs))


def grid(views: Views, parameters: shapes.GridParameters, _: None) -> shapes.GridAnswer:
    view, estimator = _open(views, parameters)
    names = [
        name
        for text in parameters.column or estimator.names
        for name in ([text] if text in estimator.names else text.split(","))
    ]
    if len(names) > 2 or len(set(names)) < len(names):
        raise InputError(f"a grid takes one or two different `column`s out of {estimator.names}")
    indices, size = list(map(estimator.index, names)), parameters.size
    if size ** len(names) > limits.MAX_GRID_POINTS:
        raise LimitError(
            f"a grid of {size} by {size} is over the limit of {limits.MAX_GRID_POINTS:,} points; "
            f"give a `size` of {math.isqrt(limits.MAX_GRID_POINTS)} at most"
        )
    lower = _per_column("lower", parameters.lower or None, names)
    upper = _per_column("upper", parameters.upper or None, names)
    density = estimator.density.marginal(indices)
    axes = [axis(density, at, size, lower[at], upper[at]) for at in range(len(names))]
    mesh = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    heights = _exp(_logpdf(density, mesh.reshape(-1, len(names))))
    return shapes.GridAnswer(
        *head(view, estimator),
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


def quantiles(
    views: Views, parameters: shapes.QuantilesParameters, _: None
) -> shapes.QuantilesAnswer:
    view, estimator = _open(views, parameters)
    distribution = estimator.distribution(estimator.index(parameters.column), parameters.smooth)
    return shapes.QuantilesAnswer(
        *head(view, estimator, parameters.smooth),
        q=parameters.q,
        values=distribution.quantile(parameters.q).tolist(),
    )


def cdf(views: Views, parameters: shapes.CdfParameters, _: None) -> shapes.CdfAnswer:
    view, estimator = _open(views, parameters)
    distribution = estimator.distribution(estimator.index(parameters.column), parameters.smooth)
    levels = or_null(distribution.cdf(parameters.at))
    return shapes.CdfAnswer(*head(view, estimator, parameters.smooth), cdf=levels)


def table_is_quick(views: Views, parameters: shapes.ColumnParameters, _: None) -> bool:
    if parameters.smooth or parameters.kernels:
        return False
    found = _cached(views, parameters)
    if found is None or (parameters.column or found.names[0]) not in found.names:
        return False
    return found.index(parameters.column or found.names[0]) in found.tables


def probability(
    views: Views, parameters: shapes.ProbabilityParameters, body: shapes.BoxBody
) -> shapes.ProbabilityAnswer:
    view, estimator = _open(views, parameters)
    lower = np.array(_per_column("lower", body.lower, estimator.names), dtype=float)
    upper = np.array(_per_column("upper", body.upper, estimator.names), dtype=float)
    chance = estimator.probability(
        np.fmax(lower, -np.inf), np.fmin(upper, np.inf), parameters.smooth
    )
    return shapes.ProbabilityAnswer(*head(view, estimator, parameters.smooth), probability=chance)


def score(
    views: Views, parameters: shapes.Parameters, body: shapes.PointsBody
) -> shapes.ScoreAnswer:
    view, estimator = _open(views, parameters)
    points = points_of(body.points, estimator)
    logs = _logpdf(estimator.density, points)
    tails = or_null(estimator.tail.score(logs))
    return shapes.ScoreAnswer(*head(view, estimator), tail=tails, logpdf=or_null(logs))


def draw(views: Views, parameters: shapes.DrawParameters, _: None) -> shapes.DrawAnswer:
    view, estimator = _open(views, parameters)
    rows = estimator.density.draw(parameters.n, np.random.default_rng(parameters.seed))
    return shapes.DrawAnswer(*head(view, estimator), samples=rows.tolist())
