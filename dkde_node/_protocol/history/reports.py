"""What nodes report of how their own rows differ from the others'. Every node keeps the oddest."""

from collections import defaultdict
from collections.abc import Iterable

from dkde_node import _limits as limits
from dkde_node._model.oddity import Report

_MOST_OPEN, _MOST_ENDED = 16, 48  # of one stream
_ALIKE_S = 600  # so that the reports of dead nodes give way to newer ones


def kept_of(reports: Iterable[Report], now: float) -> tuple[Report, ...]:
    """The same on every node, in whatever order they came."""
    newest = {
        (report.node, report.stream, report.since): report
        for report in sorted(reports, key=lambda report: (report.seen_at, report.mark))
    }
    by_stream: defaultdict[tuple[str, bool], list[Report]] = defaultdict(list)
    for report in newest.values():
        if now < report.expires_at:
            by_stream[report.stream, report.has_ended].append(report)
    ranked = []
    for (_, has_ended), own in by_stream.items():
        own.sort(key=_rank)
        turns = enumerate(own[: _MOST_ENDED if has_ended else _MOST_OPEN])
        ranked += [((has_ended, turn, report.mark), report) for turn, report in turns]
    ranked.sort(key=lambda item: item[0])
    return tuple(report for _, report in ranked[: limits.MAX_REPORTS])


def _rank(report: Report) -> tuple[float, ...]:
    seen_at = report.seen_at if report.has_ended else report.seen_at // _ALIKE_S
    return -seen_at, -report.distance, report.mark
