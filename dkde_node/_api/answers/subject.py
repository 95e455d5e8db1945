"""What a query is answered from: a stream's summaries, and where they came from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from threading import Lock
from typing import NamedTuple

from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.pooling import pooled
from dkde_node._errors import NoDataError
from dkde_node._model.definition import BandwidthRule, Definition
from dkde_node._model.names import Label
from dkde_node._model.provenance import Provenance, Scope

Source = Mapping[Label, Summary] | Callable[[], Mapping[Label, Summary]]

_KEPT_VARIANTS = 16


class Choice(NamedTuple):
    """Which KDE of a stream a query asks for."""

    label: str | None = None  # None takes all rows, labelled or not
    bandwidth: BandwidthRule | tuple[float, ...] | None = None
    kernels: int | None = None
    given: tuple[tuple[str, float], ...] = ()


class QueriedStream:
    """One stream in one estimate. It never changes, and keeps what queries derive from it.

    Threads may share it. Two that ask for the same new thing may both compute it.
    """

    def __init__(self, name: str, definition: Definition, summaries: Source) -> None:
        """A function is called by the first query that needs the summaries, on its own thread."""
        self.name = name
        self.definition = definition
        self._summaries = summaries
        self._classes: list[str] | None = None
        self._plain: dict[Choice, Kde] = {}  # one per label at most
        self._variants: dict[Choice, Kde] = {}  # the oldest first
        self._lock = Lock()

    @property
    def summaries(self) -> Summaries:
        source = self._summaries
        self._summaries = found = Summaries.of(source() if callable(source) else source)
        return found

    @property
    def classes(self) -> list[str]:
        if self._classes is None:
            self._classes = sorted(label for label in self.summaries if label is not None)
        return self._classes

    @property
    def made(self) -> list[Kde]:
        """Every KDE that is kept."""
        return [*self._plain.values(), *self._variants.values()]

    def holds(self, label: str | None) -> bool:
        return bool(self.summaries) if label is None else label in self.summaries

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
            made = self.kde(choice._replace(given=())).given(dict(choice.given))
        elif choice.kernels:
            made = self.kde(choice._replace(kernels=None)).sparse(choice.kernels)
        else:
            summary = self.kde(plain).summary
            made = Kde(summary, self.definition.columns, choice.bandwidth or "auto")
        with self._lock:
            self._variants[choice] = made
            if len(self._variants) > _KEPT_VARIANTS + len(self.classes):
                del self._variants[next(iter(self._variants))]
        return made

    def _summary(self, label: str | None) -> Summary:
        if not self.holds(label):
            what = "no data" if label is None else f"no data with the label {label!r}"
            raise NoDataError(f"stream {self.name!r} has {what} in this scope; push samples first")
        if label is None:
            return pooled(self.summaries, self.definition.columns)
        return self.summaries[label]


class Subject(NamedTuple):
    stream: QueriedStream
    provenance: Provenance
    warnings: Callable[[], list[str]] = list  # few queries ask for them


Subjects = Callable[[Scope], Subject]
