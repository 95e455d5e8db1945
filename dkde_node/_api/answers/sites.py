"""Warnings for an answer that `--min-rows` may have moved. They rest on a mark, and on no row."""

from collections.abc import Iterable, Sequence

from dkde_node._api.answers.subject import Subject
from dkde_node._density.queries.kde import Kde
from dkde_node._model.series import SeriesKey, is_tagged

_MOST_SITES = 20  # that are reckoned with: the mark does not say how many nodes are sites
_TOLERATED_SHARE = 0.1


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


def with_tails_noted(subject: Subject, kde: Kde, levels: Sequence[float | None]) -> Subject:
    if not subject.stream.definition.site_min_rows:
        return subject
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
