"""The answer to `odd-nodes`, from what the nodes have reported of themselves."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from dkde_node._api.answers.density import head
from dkde_node._api.answers.selection import check_tags, in_span
from dkde_node._api.answers.subject import ALL_ROWS, Subjects
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._density.queries.oddness import LEAST_RATIO
from dkde_node._errors import InputError, NoDataError
from dkde_node._model.oddity import Oddity, Report

_Found = tuple[Report, Oddity]

_GATEWAYS = (
    "gateways are not compared, so none is named here; tag their rows with their names, and ask "
    "for quantiles by that tag"
)


def odd_nodes(
    subjects: Subjects, parameters: asked.OddNodesParameters, _: None
) -> shapes.OddNodesAnswer:
    subject = subjects("cluster")
    check_tags(subject, parameters.where, "where")
    tags = [(name, value) for name, values in parameters.where.items() for value in values]
    if len(tags) + (parameters.label is not None) > 1:
        raise InputError("nodes are compared by one `label` or one `where.` at a time; give one")
    is_timed = parameters.last is not None or bool(parameters.ago)
    subject = in_span(subject, parameters.last, parameters.ago) if is_timed else subject
    if subject.reports is None:
        raise NoDataError(
            "a snapshot does not tell its nodes apart, nor does a gateway; ask another node"
        )
    reports = subject.reports(subject.span if is_timed else None)
    stream = subject.stream
    kde = stream.kde(ALL_ROWS) if stream.holds(None) else None
    found = named_in(reports, parameters.label, tags[0] if tags else None)
    if subject.absences:
        subject = subject._replace(caveats=(*subject.caveats, _GATEWAYS))
    answer = shapes.OddNodesAnswer(*head(subject, kde), odd_nodes=found)
    # Nodes are compared column by column, so the warning about rows with gaps does not apply.
    return replace(answer, warnings=list(subject.caveats))


def named_in(
    reports: Sequence[Report], label: str | None = None, tag: tuple[str, str] | None = None
) -> list[shapes.OddNode]:
    """Each node once, the oddest first."""
    every = [(report, oddity) for report in reports for oddity in report.oddities]
    every.sort(key=lambda one: (-round(one[1].distance, 3), one[1].upper is not None))
    by_node: dict[int, list[_Found]] = {}
    for report, oddity in _unexplained(every):
        if (label is None and tag is None) or (oddity.label, oddity.tag) == (label, tag):
            by_node.setdefault(report.node, []).append((report, oddity))
    return [_node(found) for found in by_node.values()]


def _unexplained(oddest_first: Sequence[_Found]) -> Iterator[_Found]:
    """A node may have an excess only because an odder one has its rows elsewhere."""
    kept: dict[object, list[_Found]] = {}
    for report, own in oddest_first:
        alike = kept.setdefault((own.column, own.label, own.tag), [])
        elsewhere = {
            other.node: _part(oddity)
            for other, oddity in alike
            if other.node != report.node and _lies_elsewhere(oddity, own)
        }
        rest = 1 - sum(elsewhere.values()) / max(1 - _part(own), 1e-300)
        if not elsewhere or (rest > 0.1 and own.share * rest >= LEAST_RATIO * own.others_share):
            alike.append((report, own))
            yield report, own


def _part(oddity: Oddity) -> float:
    """The node's part of the rows. Its count is of its own moment, so no other's compares to it."""
    return oddity.count / max(oddity.count + oddity.others_count, 1e-300)


def _lies_elsewhere(odder: Oddity, own: Oddity) -> bool:
    """Ranges end at each node's own quantiles of the cluster, so they may overlap a little."""
    lows = [-math.inf if one.lower is None else one.lower for one in (odder, own)]
    highs = [math.inf if one.upper is None else one.upper for one in (odder, own)]
    is_nested = (lows[0] - lows[1]) * (highs[0] - highs[1]) <= 0
    return not (is_nested or lows[0] == lows[1] or highs[0] == highs[1])


def _node(found: Sequence[_Found]) -> shapes.OddNode:
    report, oddest = found[0]
    findings = {(o.column, o.label, o.tag): _finding(o) for _, o in reversed(found)}
    return shapes.OddNode(
        **{field: getattr(_finding(oddest), field) for field in shapes.Finding.__struct_fields__},
        name=report.name,
        id=f"{report.node:016x}",
        since=min(one.since for one, _ in found),
        seen_at=max(one.seen_at for one, _ in found),
        findings=sorted(findings.values(), key=lambda finding: -finding.distance),
    )


def _finding(oddity: Oddity) -> shapes.Finding:
    return shapes.Finding(
        oddity.distance,
        oddity.count,
        oddity.column,
        dict([oddity.tag] if oddity.tag else []),
        oddity.label,
        oddity.lower,
        oddity.upper,
        oddity.share,
        oddity.others_share,
    )
