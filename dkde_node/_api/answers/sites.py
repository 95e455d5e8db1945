"""Warnings for an answer that `--min-rows` may have moved. They rest on a mark, and on no row."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dkde_node._api.answers.subject import Subject
from dkde_node._density.density import to_places
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.shares import kernel_levels
from dkde_node._model.definition import Column
from dkde_node._model.series import SeriesKey, is_tagged

_MOST_SITES = 20  # that are reckoned with: the mark does not say how many nodes are sites
_TOLERATED_SHARE = 0.1
# In one column, and in several, where a site makes the errors cancel. Past these, a quantile is
# typically over 2% off.
_WIDEST_BLUR = 0.06, 0.2
_MOST_ASTRIDE = 0.01  # of the weight, that may lie on the wrong side of a value
_BLURRED = (
    "the kernels are wide here, and a figure may be off by several percent; fewer columns, and "
    "rows that reach that node in larger batches, make them narrower"
)

Figures = Sequence[float | None]


def on_extremes(subject: Subject) -> list[str]:
    if not (least := subject.stream.definition.site_min_rows):
        return []
    return [
        f"a node keeps to --min-rows {least}, so the minimum and the maximum are estimates, and a "
        "few rows may be held back, or count without their tags or their label"
    ]


def on_few_rows(subject: Subject, kde: Kde | None) -> list[str]:
    if kde is None or not subject.stream.definition.site_min_rows:
        return []
    if _TOLERATED_SHARE * _rows(kde) >= _in_doubt(subject):
        return []
    return [_with_cause(subject, "an answer of so few rows is coarse, and may lack some")]


def with_column_noted(
    subject: Subject, kde: Kde, index: int, values: Figures, levels: Figures
) -> Subject:
    """For the quantiles or the shares of one column."""
    if not subject.stream.definition.site_min_rows:
        return subject
    at, shares = np.array([values, levels], float)
    beyond = np.minimum(shares, 1 - shares)
    if (beyond * _rows(kde) < _in_doubt(subject)).any():
        return _noted(subject, "a figure with so few rows beyond it is only an estimate")
    is_plain = kde.support is None and not np.isnan(beyond).any()
    if is_plain and _blur(kde, index, at, beyond) > _WIDEST_BLUR[len(kde.columns) > 1]:
        return _noted(subject, _BLURRED)
    return subject


def with_edges_noted(subject: Subject, kde: Kde, edges: Mapping[int, Sequence[float]]) -> Subject:
    """For a share that ends at these values of some columns. No atom tells whether they repeat."""
    if not subject.stream.definition.site_min_rows:
        return subject
    if sum(_astride(kde, index, values) for index, values in edges.items()) <= _MOST_ASTRIDE:
        return subject
    return _noted(
        subject,
        "a share that ends at a value which many rows have may be several points off; in a column "
        "of whole or rounded numbers, ask between two of them",
    )


def with_cells_noted(
    subject: Subject, kde: Kde, weights: Iterable[float], levels: Sequence[float]
) -> Subject:
    """For groups and steps of these weights, and the levels of their quantiles."""
    if not subject.stream.definition.site_min_rows:
        return subject
    share = min([_TOLERATED_SHARE, *(min(level, 1 - level) for level in levels)])
    fewest = _in_doubt(subject) * kde.whole.count / _rows(kde)
    if not (few := sum(weight > 0 and share * weight < fewest for weight in weights)):
        return subject
    return _noted(subject, f"{few:,} group(s) or step(s) of few rows are coarse, and may lack some")


def with_pooling_noted(subject: Subject, keys: Iterable[SeriesKey]) -> Subject:
    """For an answer by tags."""
    definition = subject.stream.definition
    if not (definition.site_min_rows and definition.tags) or all(map(is_tagged, keys)):
        return subject
    return _noted(subject, "the rows of a small group may count without their tags")


def _blur(kde: Kde, index: int, values: Floats, beyond: Floats) -> float:
    """The width of the kernels that lie across a value, as a share of it or of the middle half.

    It counts as far as they hold the rows beyond that value.
    """
    margin, column = kde.whole.margin(index), kde.columns[index]
    assert margin is not None
    kernels = margin.kernels
    widths = kernels.weights / kernels.weight * np.sqrt(kernels.covariances[:, 0, 0].clip(0))
    blurs = widths @ _lesser_sides(kernels, column, values) / beyond
    if column.scale != "log":
        middle = np.ptp(kde.distribution(index, False).quantile([0.25, 0.75]))
        blurs /= np.maximum(np.abs(values), max(middle, 1e-200))
    return float(blurs.max())


def _astride(kde: Kde, index: int, values: Sequence[float]) -> float:
    """The most weight that kernels have on their lesser side of one of the values, as a share."""
    margin, finite = kde.whole.margin(index), np.array([at for at in values if np.isfinite(at)])
    if margin is None or not len(finite):
        return 0.0
    inside = finite.clip(margin.minimum[0], margin.maximum[0])
    sides = _lesser_sides(margin.kernels, kde.columns[index], inside)
    return float((margin.kernels.weights @ sides).max() / margin.kernels.weight)


def _lesser_sides(kernels: Kernels, column: Column, values: Floats) -> Floats:
    """The share of each kernel that lies on its lesser side of each value."""
    levels = kernel_levels(kernels, 0, to_places(column, values))
    return np.minimum(levels, 1 - levels)


def _rows(kde: Kde) -> float:
    """Rows with gaps are taken to weigh as the others do."""
    whole = kde.whole
    return (
        whole.count if whole.is_blank else whole.effective_size * whole.count / whole.kernels.weight
    )


def _in_doubt(subject: Subject) -> int:
    sites = min(max(subject.provenance.nodes, 1), _MOST_SITES)
    return sites * (subject.stream.definition.site_min_rows or 0)


def _with_cause(subject: Subject, effect: str) -> str:
    return f"a node keeps to --min-rows {subject.stream.definition.site_min_rows}, so {effect}"


def _noted(subject: Subject, effect: str) -> Subject:
    caveats = dict.fromkeys([*subject.caveats, _with_cause(subject, effect)])
    return subject._replace(caveats=tuple(caveats))
