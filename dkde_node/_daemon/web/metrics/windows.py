"""The lines of `--metrics-windows`. For one thread at a time.

A long window costs more and changes less, so it is worked out less often. A scrape renews only as
many windows as it has time for, and leaves the rest to be renewed before the next one.
"""

import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from dkde_node._api.answers.subject import Past, Span, Subject
from dkde_node._daemon.web.metrics import lines
from dkde_node._daemon.web.metrics.lines import Samples, Wanted
from dkde_node._daemon.web.metrics.streams import is_of_a_round
from dkde_node._model.definition import Definition

_RENEWALS_PER_WINDOW = 60  # at least, if it is scraped that often
_SHARE_OF_A_CORE = 0.005  # for renewing windows more often than that
_LARGE_CHANGE = 0.02  # of a window's weight, which renews it at once
_CPU_OF_A_SCRAPE_S = 0.5
_LONGEST_DELAY_S = 120  # past their renewal, after which lines are left out


class _Rows(NamedTuple):
    """Those of one window of one stream, at one moment."""

    name: str
    window_s: float
    seen_at: float
    terms: tuple[Definition, bool]  # and whether there are caveats
    marks: int
    weight: float


class _Kept(NamedTuple):
    rows: _Rows
    samples: Samples
    took_s: float


class WindowSamples:
    def __init__(self, wanted: Wanted, windows_s: Sequence[float]) -> None:
        self._wanted, self._windows_s = wanted, sorted(windows_s)
        self._kept: dict[tuple[str, float], _Kept] = {}
        self._due: deque[tuple[_Rows, Past, Span]] = deque()

    @property
    def is_renewing(self) -> bool:
        return bool(self._due)

    def of(self, subjects: Sequence[Subject], now: float) -> list[Samples]:
        """A window that is longer than its stream's history would be cut short, and is left out."""
        earlier, self._kept, due = self._kept, {}, []
        rest_s = sum(kept.took_s for kept in earlier.values()) / _SHARE_OF_A_CORE
        for window_s in self._windows_s:
            lasts_s = min(window_s / _RENEWALS_PER_WINDOW, rest_s)
            for subject in filter(is_of_a_round, subjects):
                past, name, definition = (
                    subject.past,
                    subject.stream.name,
                    subject.stream.definition,
                )
                if past is None or window_s > (definition.history_s or 0):
                    continue
                span, terms = past.span(window_s, 0), (definition, bool(subject.caveats))
                rows = _Rows(name, window_s, now, terms, hash(past.marks(span)), past.count(span))
                kept = earlier.get((name, window_s))
                if kept and _may_stand_for(kept.rows, rows, lasts_s + _LONGEST_DELAY_S):
                    self._kept[name, window_s] = kept
                if not (kept and _is_fresh(kept.rows, rows, lasts_s)):
                    due.append((kept.rows.seen_at if kept else 0.0, (rows, past, span)))
        self._due = deque(own for _, own in sorted(due, key=lambda one: one[0]))
        until = time.thread_time() + _CPU_OF_A_SCRAPE_S
        while self._due and time.thread_time() < until:
            self.renew_one()
        return [kept.samples for kept in self._kept.values()]

    def renew_one(self) -> None:
        if self._due:
            (rows, past, span), began_at = self._due.popleft(), time.thread_time()
            samples = lines.of_window(past.stream(span, ()), rows.window_s, self._wanted)
            took_s = time.thread_time() - began_at
            self._kept[rows.name, rows.window_s] = _Kept(rows, samples, took_s)


def _may_stand_for(old: _Rows, new: _Rows, lasts_s: float) -> bool:
    return old.terms == new.terms and (
        old.marks == new.marks or new.seen_at < old.seen_at + lasts_s
    )


def _is_fresh(old: _Rows, new: _Rows, lasts_s: float) -> bool:
    is_alike = abs(new.weight - old.weight) <= _LARGE_CHANGE * old.weight
    return is_alike and _may_stand_for(old, new, lasts_s)
