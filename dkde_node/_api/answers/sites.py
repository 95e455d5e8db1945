"""Warnings for an answer that `--min-rows` may have moved. They rest on a mark, and on no row."""

from collections.abc import Iterable, Sequence

import numpy as np

from dkde_node._api.answers.subject import Subject
from dkde_node._density.density import to_own_units
from dkde_node._density.queries.kde import Kde
from dkde_node._model.series import SeriesKey, is_tagged

_MOST_SITES = 20  # that are reckoned with: the mark does not say how many nodes are sites
_TOLERATED_SHARE = 0.1
_WIDEST_BLUR = 0.2, 0.55  # in one column, and in several, where a site makes the errors cancel
_BLURRED = (
    "this column's kernels are wide, and its quantiles are off if it is skewed; give it a log "
    "scale, or give that node its rows in larger batches"
)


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
    subject: Subject, kde: Kde, index: int, levels: Sequence[float | None]
) -> Subject:
    """For the quantiles or shares of one column, at these levels."""
    if not subject.stream.definition.site_min_rows:
        return subject
    if kde.support is None and _blur(kde, index) > _WIDEST_BLUR[len(kde.columns) > 1]:
        subject = _noted(subject, _BLURRED)
    beyond = (min(level, 1 - level) for level in levels if level is not None)
    if min(beyond, default=1.0) * _rows(kde) >= _in_doubt(subject):
        return subject
    return _noted(subject, "a figure with so few rows beyond it is only an estimate")


def with_pooling_noted(subject: Subject, keys: Iterable[SeriesKey]) -> Subject:
    """For an answer by tags."""
    definition = subject.stream.definition
    if not (definition.site_min_rows and definition.tags) or all(map(is_tagged, keys)):
        return subject
    return _noted(subject, "the rows of a small group may count without their tags")


def _blur(kde: Kde, index: int) -> float:
    """The share of the rows within a standard deviation of a row's kernel: 0.68 at the worst."""
    margin = kde.whole.margin(index)
    assert margin is not None
    kernels, cdf = margin.kernels, kde.distribution(index, False).cdf
    means, spreads = kernels.means[:, 0], np.sqrt(kernels.covariances[:, 0, 0].clip(0))
    low, high = (cdf(to_own_units(kde.columns[index], means + way * spreads)) for way in (-1, 1))
    return float(kernels.weights @ (high - low)) / kernels.weight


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
