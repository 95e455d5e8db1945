"""The answers that a stream's history gives, and what they must be read with."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from dkde_node import _limits as limits
from dkde_node._api.answers.memory import Memory
from dkde_node._api.answers.subject import QueriedStream, Span, Subject
from dkde_node._daemon.gateways.absences import absences
from dkde_node._holdings.past import Past, Slices
from dkde_node._holdings.reporting import LAPSE_ROUNDS, RENEWAL_ROUNDS
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.definition import Definition
from dkde_node._model.oddity import Report
from dkde_node._model.provenance import Provenance, Scope
from dkde_node._model.series import SeriesKey
from dkde_node._protocol.history.blocks import NO_ERASURE
from dkde_node._protocol.history.history import History
from dkde_node._protocol.history.packed import Packed
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import StreamKey

_NOTICING_ROUNDS = RENEWAL_ROUNDS + 6  # the longest wait for a check, and for enough odd rows
_DELETING_ROUNDS = 3  # in which every node of a sound cluster hears of a deletion
_MEMORY_BYTES = 12 * limits.MIB
_FLOORED = (
    "this node took some rows under an earlier min_kernel_weight, and those are in no answer about "
    "a span of time; ask without `last`, `ago` and `step` to have them"
)
_NO_ROUND = Provenance("cluster", None, None, converged=False, imbalance=1.0, nodes=1)


class Pasts:
    def __init__(self) -> None:
        self._memory = Memory(_MEMORY_BYTES)
        self._slices: dict[str, tuple[Sequence[Part], Slices]] = {}
        self._has_new_slices = False  # since the memory was last swept

    @property
    def made(self) -> list[QueriedStream]:
        kept = list(self._slices.values())
        return [stream for _, slices in kept for stream in slices.queried.values()]

    def forget_vanished(self, history: History) -> None:
        for name, (parts, slices) in list(self._slices.items()):
            if parts != history.by_stream.get((name, slices.definition.columns), ()):
                self._slices.pop(name, None)
        if self._has_new_slices:
            self._has_new_slices = False
            self._memory.keep_only({p.packed.mark for block in history.blocks for p in block.parts})

    def of_cluster(
        self, history: History, status: NodeStatus, name: str, definition: Definition, scope: Scope
    ) -> Subject:
        """Of the stream's window, or else of all its history."""
        key, past = (name, definition.columns), self._past(history, status, name, definition)
        span, estimate, provenance = past.span(None, 0), status.estimate, _NO_ROUND
        caveats = (*_caveats(history, status, key), *_overrun(history, status, name, definition))
        if estimate is not None:
            age_s = max(status.now - estimate.finished_at, 0.0)
            figures = estimate.converged, estimate.imbalance, estimate.nodes
            provenance = Provenance(scope, estimate.round, age_s, *figures)
        if caveats:
            provenance = replace(provenance, converged=False)
        feeding = history.callers.feeding(name)
        return Subject(
            past.stream(span, ()),
            provenance,
            past=past,
            span=span,
            caveats=caveats,
            absences=partial(absences, feeding, status.time) if feeding else None,
        )

    def extent(
        self, history: History, status: NodeStatus, name: str, definition: Definition
    ) -> tuple[float, Iterable[SeriesKey]]:
        """The weight and the series of `of_cluster`, for which no kernel is unpacked."""
        past = self._past(history, status, name, definition)
        span = past.span(None, 0)
        return past.count(span), past.keys(span)

    def _past(
        self, history: History, status: NodeStatus, name: str, definition: Definition
    ) -> Past:
        key = name, definition.columns
        if not definition.history_s:  # other nodes define it with one
            definition = definition.keeping(history.streams.by_key[key].definition)
        parts, kept = history.by_stream.get(key, ()), self._slices.get(name)
        is_same = (
            kept and kept[1].definition == definition and (kept[0] is parts or kept[0] == parts)
        )
        if kept is None or not is_same:
            spans = ((part.slot.start, part.slot.end, part.packed) for part in parts)
            kept = parts, Slices(name, definition, spans, self._memory)
            self._has_new_slices = True
        self._slices[name] = parts, kept[1]
        return Past(kept[1], status.time, definition.history_s or 0.0)

    def of_node(self, held: LocalStream | None, status: NodeStatus, plain: Subject) -> Subject:
        """This node's own rows have only the slices of their window."""
        name, definition, offset_s = (
            plain.stream.name,
            plain.stream.definition,
            status.time - status.now,
        )
        spans = [
            (
                part.first_at + offset_s,
                part.last_at + offset_s + 1e-3,
                Packed.of(part.summaries, definition),
            )
            for part in (held.current if held else ())
            if not part.floor
        ]
        past = Past(Slices(name, definition, spans, self._memory), status.time, definition.span_s)
        if not (held and any(part.floor for part in held.current)):
            return plain._replace(past=past)
        provenance = replace(plain.provenance, converged=False)
        return plain._replace(past=past, provenance=provenance, caveats=(*plain.caveats, _FLOORED))


def _caveats(history: History, status: NodeStatus, key: StreamKey) -> Iterator[str]:
    if status.is_behind:
        yield "this node is still fetching the cluster's history, so rows may be missing"
    if history.losses:
        yield lost_rows(history)
    if status.has_first_release:
        yield (
            "the cluster only gossips, so some node may run release 0.1.0, whose rows are not in "
            "the history; upgrade it, or give every node the same --mixing"
        )
    estimate = status.estimate
    outside = estimate.streams.by_key.get(key) if estimate and estimate.tally else None
    if outside and outside.summaries:
        yield (
            f"{outside.count:,.0f} rows of {key[0]!r} are not in its history, and so not in this "
            "answer: they came by --load or under a min_kernel_weight, or their node defines the "
            "stream without history_s"
        )


def _overrun(
    history: History, status: NodeStatus, name: str, definition: Definition
) -> Iterator[str]:
    """A deletion that took rows from well after it, for as long as those would have stayed."""
    at, until = history.erasures.get(name, NO_ERASURE)
    is_late = until > at + _DELETING_ROUNDS * status.pace.period_s
    if is_late and status.time < until + (definition.history_s or 0.0):
        yield (
            f"stream {name!r} was deleted everywhere at Unix time {at:.0f}, and the rows that "
            f"nodes took until {until:.0f} without having heard of that have gone too"
        )


def lost_rows(history: History) -> str:
    start, end = (
        min(loss.start for loss in history.losses),
        max(loss.end for loss in history.losses),
    )
    return (
        f"the history lacks some rows from Unix time {start:.0f} to {end:.0f}, since two of its "
        f"blocks overlapped and {len(history.losses)} had to go. Nodes that still run offer "
        "their own again"
    )


def reports_on(
    history: History, status: NodeStatus, name: str, definition: Definition, span: Span | None
) -> list[Report]:
    """Those of a span, or else of the present."""
    own = [report for report in history.reports if report.stream == name]
    if span is not None:
        # A node finds its rows odd only some time after they came, and until they leave its window.
        ends_at = span.end + min(
            definition.window_s or math.inf, _NOTICING_ROUNDS * status.pace.period_s
        )
        return [
            report for report in own if report.since <= ends_at and report.seen_at >= span.start
        ]
    lasts_s = LAPSE_ROUNDS * status.pace.period_s
    if definition.keeps_history:  # the rows of a node that has died are still in the answers
        lasts_s = max(lasts_s, definition.span_s)
    elif roster := status.estimate and status.estimate.roster:
        own = [report for report in own if report.node in roster]
    return [
        report for report in own if not report.has_ended and status.time < report.seen_at + lasts_s
    ]
