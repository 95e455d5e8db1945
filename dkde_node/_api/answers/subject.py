"""What a query is answered from: a stream's summaries, and where they came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Lock
from typing import NamedTuple, Protocol

from dkde_node._api.answers.memory import Memory
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.conditional_kde import given
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.pooling import pooled
from dkde_node._density.queries.sparse_kde import SparseKde
from dkde_node._errors import NoDataError
from dkde_node._model.definition import BandwidthRule, Definition
from dkde_node._model.names import Label
from dkde_node._model.oddity import Report
from dkde_node._model.provenance import Provenance, Scope
from dkde_node._model.series import SeriesKey, is_tagged, label_of, respelled, tags_of

Source = Mapping[Label, Summary] | Callable[[], Mapping[Label, Summary]]

Where = tuple[tuple[str, frozenset[str]], ...]  # tags, each with the values that it may have
_KEPT_VARIANTS = 16
_KEPT_FILTERS = 6
_KERNELS = 256  # of a label that has several series


class Span(NamedTuple):
    """In Unix seconds."""

    start: float
    end: float


def matches(key: SeriesKey, where: Where) -> bool:
    """The empty value stands for the rows that lack the tag."""
    return all(tags_of(key).get(name, "") in values for name, values in where)


class Choice(NamedTuple):
    """Which KDE of a stream a query asks for."""

    label: str | None = None  # None takes all rows, labelled or not
    bandwidth: BandwidthRule | tuple[float, ...] | None = None
    kernels: int | None = None
    given: tuple[tuple[str, float], ...] = ()


ALL_ROWS = Choice()


class QueriedStream:
    """One stream in one estimate. It never changes, and keeps what queries derive from it.

    Threads may share it. Two that ask for the same new thing may both compute it.
    """

    def __init__(
        self, name: str, definition: Definition, series: Source, is_part: bool = False
    ) -> None:
        """A function is called by the first query that needs the series, on its own thread."""
        self.name = name
        self.definition = definition
        self._series, self._is_part = series, is_part
        self._is_respelled = False
        self._summaries: Summaries | None = None
        self._filtered: dict[Where, QueriedStream] = {}
        self._classes: list[str] | None = None
        self._plain: dict[Choice, Kde] = {}  # one per label at most
        self._variants: dict[Choice, Kde] = {}  # the oldest first
        self._lock = Lock()

    @property
    def series(self) -> Summaries:
        is_respelled, source = self._is_respelled, self._series
        found = Summaries.of(source() if callable(source) else source)
        if not is_respelled and (keys := list(map(respelled, found))) != list(found):
            found = found.regrouped(keys)
        self._series, self._is_respelled = found, True
        return found

    @property
    def summaries(self) -> Summaries:
        """By label, whatever the tags."""
        if self._summaries is None:
            found = self.series
            if any(map(is_tagged, found)):
                kernels, columns = max(_KERNELS, found.largest), self.definition.columns
                found = found.regrouped(list(map(label_of, found)))
                found = found.trimmed(kernels, "balanced", columns)
            self._summaries = found
        return self._summaries

    def where(self, where: Where) -> QueriedStream:
        found = self._filtered.get(where)
        if found is None:
            series = self.series
            places = [at for at, key in enumerate(series) if matches(key, where)]
            kept = series.taken(places) if places else {}
            found = QueriedStream(self.name, self.definition, kept, is_part=True)
            self._filtered = dict([*self._filtered.items(), (where, found)][-_KEPT_FILTERS:])
        return found

    @property
    def classes(self) -> list[str]:
        if self._classes is None:
            self._classes = sorted({*filter(None, map(label_of, self.series))})
        return self._classes

    @property
    def made(self) -> list[Kde]:
        """Every KDE that is kept."""
        return [*self._plain.values(), *self._variants.values()]

    def holds(self, label: str | None) -> bool:
        return bool(self.series) if label is None else label in self.summaries

    def cached(self, choice: Choice) -> Kde | None:
        return self._plain.get(choice) or self._variants.get(choice)

    def kde(self, choice: Choice) -> Kde:
        if found := self.cached(choice):
            return found
        plain = Choice(choice.label)
        if choice == plain:
            summary = self._summary(choice.label)
            made = Kde(summary, self.definition.columns, self.definition.bandwidth)
            return self._plain.setdefault(plain, made)
        if choice.given:
            made = given(self.kde(choice._replace(given=())), dict(choice.given))
        elif choice.kernels:
            made = SparseKde(self.kde(choice._replace(kernels=None)), choice.kernels)
        else:
            summary = self.kde(plain).whole
            made = Kde(summary, self.definition.columns, choice.bandwidth or "auto")
        with self._lock:
            self._variants[choice] = made
            if len(self._variants) > _KEPT_VARIANTS + len(self.classes):
                del self._variants[next(iter(self._variants))]
        return made

    def _summary(self, label: str | None) -> Summary:
        if not self.holds(label):
            what = "no data" if label is None else f"no data with the label {label!r}"
            how = "for these tags and this time" if self._is_part else "in this scope"
            remedy = "ask for others" if self._is_part else "push samples first"
            if self.definition.keeps_history:
                remedy += ", or wait: new rows take up to two rounds to enter the history"
            raise NoDataError(f"stream {self.name!r} has {what} {how}; {remedy}")
        if label is None:
            return pooled(self.series, self.definition.columns)
        return self.summaries[label]


class Past(Protocol):
    """A stream's rows by their time."""

    memory: Memory

    def span(self, last: float | None, ago: float) -> Span: ...

    def steps(self, span: Span, step_s: float) -> list[Span]: ...

    def stream(self, span: Span, where: Where) -> QueriedStream: ...

    def keys(self, span: Span) -> Iterable[SeriesKey]: ...

    def count(self, span: Span) -> float: ...

    def marks(self, span: Span) -> tuple[int, ...]:
        """They stand for the rows of the span."""

    def by_span(
        self, spans: Sequence[Span], group_of: Callable[[SeriesKey], str | None]
    ) -> Summaries:
        """A mixture for each span and group, named by the span's place, a space and the group."""


class Subject(NamedTuple):
    stream: QueriedStream
    provenance: Provenance
    warnings: Callable[[], list[str]] = list  # few queries ask for them
    caveats: tuple[str, ...] = ()  # every answer carries these
    past: Past | None = None
    span: Span | None = None
    timed: Callable[[], Subject] | None = None  # the subject to ask about time, if it is another
    reports: Callable[[Span | None], Sequence[Report]] | None = None  # of odd nodes
    coarse_until: float | None = None  # as in a definition, on any node
    # If gateways feed the stream: which of their rows a span lacks. Every answer carries that too.
    absences: Callable[[Span | None], Sequence[str]] | None = None
    has_tags: bool = True  # false for a gateway's copy that pools too many series

    @property
    def notes(self) -> Sequence[str]:
        """What every answer says."""
        return (*self.caveats, *self.absences(self.span)) if self.absences else self.caveats


Subjects = Callable[[Scope], Subject]
