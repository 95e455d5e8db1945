"""The streams' lines, kept between scrapes for as long as they hold. For one thread at a time."""

import time
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary, ref

from dkde_node._api.answers.subject import Past, QueriedStream, Subject, Subjects
from dkde_node._daemon.web.metrics import lines
from dkde_node._daemon.web.metrics.lines import Samples, Wanted
from dkde_node._model.definition import Definition

_RENEWALS_PER_WINDOW = 60  # at least, if it is scraped that often
_SHARE_OF_A_CORE = 0.005  # for renewing windows more often than that
_LARGE_CHANGE = 0.02  # of a window's weight, which renews it at once


def is_of_a_round(subject: Subject) -> bool:
    """A stream that is in no finished round has no figure for the cluster."""
    return subject.provenance.scope == "cluster" and subject.provenance.round is not None


class StreamSamples:
    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._kept: WeakKeyDictionary[QueriedStream, tuple[ref[QueriedStream] | None, Samples]]
        self._kept = WeakKeyDictionary()

    def of(self, subjects: Subjects) -> Samples:
        local, asked = subjects("local").stream, subjects("cluster")
        cluster = asked.stream if is_of_a_round(asked) else None
        kept, source = self._kept.get(local), ref(cluster) if cluster else None
        if kept is None or kept[0] != source:
            kept = self._kept[local] = source, lines.of_present(cluster, local, self._wanted)
        return kept[1]


class _Window(NamedTuple):
    samples: Samples
    terms: tuple[Definition, tuple[str, ...]]  # and the caveats
    marks: int
    weight: float
    made_at: float
    took_s: float


class WindowSamples:
    """A long window costs more and changes less, so it is worked out less often."""

    def __init__(self, wanted: Wanted, windows_s: Sequence[float]) -> None:
        self._wanted, self._windows_s = wanted, windows_s
        self._kept: dict[tuple[str, float], _Window] = {}

    def of(self, subjects: Sequence[Subject], now: float) -> list[Samples]:
        """A window that is longer than its stream's history would be cut short, and is left out."""
        rest_s = sum(window.took_s for window in self._kept.values()) / _SHARE_OF_A_CORE
        self._kept = {
            (subject.stream.name, window_s): self._window(subject, past, window_s, now, rest_s)
            for subject in subjects
            if (past := subject.past) and is_of_a_round(subject)
            for window_s in self._windows_s
            if window_s <= (subject.stream.definition.history_s or 0)
        }
        return [window.samples for window in self._kept.values()]

    def _window(
        self, subject: Subject, past: Past, window_s: float, now: float, rest_s: float
    ) -> _Window:
        span, terms = past.span(window_s, 0), (subject.stream.definition, subject.caveats)
        marks, weight = hash(past.marks(span)), past.count(span)
        kept = self._kept.get((subject.stream.name, window_s))
        if kept is not None and kept.terms == terms:
            is_recent = now < kept.made_at + min(window_s / _RENEWALS_PER_WINDOW, rest_s)
            is_alike = abs(weight - kept.weight) <= _LARGE_CHANGE * kept.weight
            if kept.marks == marks or (is_recent and is_alike):
                return kept
        began_at = time.thread_time()
        samples = lines.of_window(past.stream(span, ()), window_s, self._wanted)
        return _Window(samples, terms, marks, weight, now, time.thread_time() - began_at)
