"""Every few rounds a node compares its rows with the cluster's, and reports if they are odd."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from dkde_node._api.answers.subject import Span, Subject
from dkde_node._daemon import clock
from dkde_node._daemon.catalog import Catalog
from dkde_node._daemon.local.shelf import KeptShelf
from dkde_node._daemon.workers import Workers
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.queries.oddness import oddities
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.reporting import RENEWAL_ROUNDS, next_report
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.oddity import Oddity, Report
from dkde_node._protocol.history.history import Arrival
from dkde_node._protocol.status import NodeStatus

_SHARE_OF_A_CORE = 0.005  # unless that would leave more than `RENEWAL_ROUNDS` between two checks
_KEPT_ROUNDS = 3


class _Checked(NamedTuple):
    sides: tuple[int, ...]  # stands for the rows that were compared
    oddities: tuple[Oddity, ...]


class OddWatch:
    def __init__(
        self,
        node: int,
        shelf: KeptShelf,
        catalog: Catalog,
        status: Callable[[], NodeStatus],
        workers: Workers,
    ) -> None:
        self._node, self._shelf, self._catalog = node, shelf, catalog
        self._status, self._workers = status, workers
        self._brought: deque[tuple[float, Holdings]] = deque(maxlen=_KEPT_ROUNDS)
        self._checked: dict[str, _Checked] = {}
        self._checked_round: int | None = None
        self._due_at = -math.inf

    def note(self, holdings: Holdings) -> None:
        """As a round starts. The cluster's answer will hold just these of the node's rows."""
        self._brought.append((clock.now(), holdings))

    async def check(self) -> None:
        status = self._status()
        estimate = status.estimate
        if estimate is None or estimate.round == self._checked_round or status.now < self._due_at:
            return
        if self._shelf.is_busy or not estimate.converged:
            return
        self._checked_round = estimate.round
        began_by = estimate.finished_at - status.pace.length_s / 5
        own = next((held for at, held in reversed(self._brought) if at < began_by), None)
        if own is None:
            return
        held = [stream for stream in own.streams.values() if stream.current and estimate.nodes > 1]
        subjects = [(stream, self._catalog.cluster_subject(stream.name)) for stream in held]
        self._checked, took_s = await self._workers.run(partial(self._compare, subjects, status))
        self._due_at = status.now + min(
            took_s / _SHARE_OF_A_CORE, RENEWAL_ROUNDS * status.pace.period_s
        )
        self._report(own, self._status())

    def _compare(
        self, subjects: list[tuple[LocalStream, Subject | None]], status: NodeStatus
    ) -> tuple[dict[str, _Checked], float]:
        began_at, checked = time.thread_time(), {}
        for own, subject in subjects:
            earlier = self._checked.get(own.name)
            if subject is None or subject.stream.definition.columns != own.definition.columns:
                continue
            if subject.provenance.converged and subject.provenance.round == self._checked_round:
                ours, whole = own.shared.summaries, _matching(own, subject, status)
                sides = _mark(ours), _mark(whole)
                if earlier is None or earlier.sides != sides:
                    found = oddities(ours, whole, own.definition.columns, own.sizing.min_rows)
                    earlier = _Checked(sides, tuple(found))
            if earlier is not None:
                checked[own.name] = earlier
        return checked, time.thread_time() - began_at

    def _report(self, own: Holdings, status: NodeStatus) -> None:
        reports = self._shelf.history.reports
        spells = {r.stream: r for r in reports if r.node == self._node and not r.has_ended}
        news = []
        for name, stream in own.streams.items():
            checked = self._checked.get(name)
            if checked is not None or not stream.current:
                found, now = checked.oddities if checked else (), status.time
                draft = Report(self._node, self._shelf.name, name, now, now, now, False, found)
                news.append(
                    next_report(draft, spells.get(name), stream.definition, status.pace.period_s)
                )
        if fresh := [report for report in news if report is not None]:
            self._shelf.take(Arrival(reports=fresh))


def _matching(own: LocalStream, subject: Subject, status: NodeStatus) -> Summaries:
    """The cluster's rows of the same time, so that what has hit all nodes makes none odd."""
    if subject.past is None or subject.span is None:
        return subject.stream.series
    offset_s = status.time - status.now
    start = min(part.first_at for part in own.current) + offset_s
    return subject.past.stream(Span(start, status.time), ()).series


def _mark(summaries: Summaries) -> int:
    return hash((summaries.count, summaries.kernels.means.tobytes()))
