"""Which data answers for a stream: the estimate, the running round, local data or a baseline."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from dkde_node._api.answers.subject import QueriedStream, Subject, Subjects
from dkde_node._api.shapes.operations import StreamInfo
from dkde_node._daemon.local.keeper import Keeper
from dkde_node._errors import NoDataError, UnknownStreamError
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.remarks import remarks_on
from dkde_node._holdings.slices import Summaries
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.definition import Definition
from dkde_node._model.names import check_stream_name
from dkde_node._model.provenance import Provenance, Scope
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import SharedStream

_LOCAL = Provenance("local", None, 0.0, converged=True, imbalance=0.0, nodes=1)
# Local data that stands in for the cluster's has not mixed with anything.
_STAND_IN = replace(_LOCAL, converged=False, imbalance=1.0)


class _Moment(NamedTuple):
    """The node's state, fixed, so that a query on another thread sees one consistent whole."""

    holdings: Holdings
    status: NodeStatus

    def held(self, name: str) -> LocalStream | None:
        stream = self.holdings.streams.get(name)
        return stream and stream.at(self.status.now)

    def variants(self, name: str) -> list[SharedStream]:
        return [stream for streams in self.status.heard for stream in streams.named(name)]

    def names(self) -> list[str]:
        heard = (stream.name for streams in self.status.heard for stream in streams.all)
        return sorted({*self.holdings.streams, *self.holdings.baselines, *heard})

    def definition(self, name: str) -> Definition:
        """This node's own; otherwise the newest revision of the heaviest variant."""
        if name in self.holdings.streams:
            return self.holdings.streams[name].definition
        if variants := self.variants(name):
            alike = (stream for stream in variants if stream.key == variants[0].key)
            return max(alike, key=lambda stream: stream.revision).definition
        if name in self.holdings.baselines:
            return self.holdings.baselines[name].definition
        known = ", ".join(self.names()[:10]) or "none yet"
        raise UnknownStreamError(
            f"this node neither holds nor has heard of a stream {check_stream_name(name)!r}; "
            f"its streams: {known}"
        )


class Catalog:
    def __init__(
        self,
        keeper: Keeper,
        status: Callable[[], NodeStatus],
        is_echo: Callable[[SharedStream], bool],
    ) -> None:
        self._keeper = keeper
        self._status = status
        self._is_echo = is_echo
        # Each caches its bandwidth and tables, so it is kept for as long as its source is.
        self._queried: dict[tuple[str, Scope], tuple[object, QueriedStream]] = {}

    def names(self) -> list[str]:
        return self._moment().names()

    def subjects(self, name: str) -> Subjects:
        moment = self._moment()
        definition = moment.definition(name)
        opened: dict[Scope, Subject] = {}

        def warnings() -> list[str]:
            held, estimate = moment.held(name), moment.status.estimate
            found = [self._disagreement(moment, name), _cuts(estimate, name) if estimate else None]
            return [*filter(None, found), *(remarks_on(held) if held else ())]

        def subject(scope: Scope) -> Subject:
            if scope not in opened:
                opened[scope] = Subject(*self._source(moment, name, definition, scope), warnings)
            return opened[scope]

        return subject

    def describe_all(self) -> list[StreamInfo]:
        return [self.describe(name) for name in self.names()]

    def describe(self, name: str) -> StreamInfo:
        moment = self._moment()
        definition = moment.definition(name)
        held = moment.held(name)
        summaries = _summaries(moment.status.estimate, name, definition)
        local_count = held.count if held else 0.0
        labels = {*summaries, *(held.labels if held else ())}
        return StreamInfo(
            name,
            definition.columns,
            definition.bandwidth,
            definition.window_s,
            definition.min_kernel_weight,
            held=held is not None,
            count=sum(summary.count for summary in summaries.values()) or local_count,
            local_count=local_count,
            classes=sorted(label for label in labels if label is not None),
            has_baseline=name in moment.holdings.baselines,
        )

    def warnings(self) -> dict[str, str]:
        moment = self._moment()
        found = {name: self._disagreement(moment, name) for name in moment.names()}
        return {f"stream {name}": text for name, text in found.items() if text}

    def forget_vanished(self) -> None:
        names = set(self.names())
        for key in [key for key in list(self._queried) if key[0] not in names]:
            del self._queried[key]

    def _moment(self) -> _Moment:
        return _Moment(self._keeper.holdings, self._status())

    def _disagreement(self, moment: _Moment, name: str) -> str | None:
        others = [heard for heard in moment.variants(name) if not self._is_echo(heard)]
        return _disagreement(name, moment.definition(name), moment.held(name), others)

    def _source(
        self, moment: _Moment, name: str, definition: Definition, scope: Scope
    ) -> tuple[QueriedStream, Provenance]:
        if scope == "baseline":
            return self._baseline(moment, name)
        held = moment.held(name)
        estimate = moment.status.live if scope == "live" else moment.status.estimate
        if scope != "local" and estimate is not None:
            heard = estimate.streams.by_key.get((name, definition.columns))
            if heard is not None and (heard.summaries or not (held and held.current)):
                queried = self._cached(name, scope, heard, definition, lambda: heard.summaries)
                return queried, Provenance(
                    scope,
                    estimate.round,
                    max(moment.status.now - estimate.finished_at, 0.0),
                    estimate.converged and not estimate.streams.lost_rows_of(name),
                    estimate.imbalance,
                    estimate.nodes,
                )
        queried = self._cached(
            name, "local", held, definition, lambda: held.shared.summaries if held else {}
        )
        return queried, _LOCAL if scope == "local" else _STAND_IN

    def _baseline(self, moment: _Moment, name: str) -> tuple[QueriedStream, Provenance]:
        frozen = moment.holdings.baselines.get(name)
        if frozen is None:
            raise NoDataError(
                f"stream {name!r} has no baseline on this node; freeze one with "
                f"PUT /v1/streams/{name}/baseline, or `dkde baseline`"
            )
        queried = self._cached(
            name, "baseline", frozen, frozen.definition, lambda: frozen.summaries
        )
        age_s = (frozen.provenance.age_s or 0.0) + max(moment.status.now - frozen.frozen_at, 0.0)
        return queried, replace(frozen.provenance, scope="baseline", age_s=age_s)

    def _cached(
        self,
        name: str,
        scope: Scope,
        source: object,
        definition: Definition,
        summaries: Callable[[], Summaries],
    ) -> QueriedStream:
        cached = self._queried.get((name, scope))
        if cached is None or cached[0] is not source or cached[1].definition != definition:
            cached = self._queried[name, scope] = (
                source,
                QueriedStream(name, definition, summaries),
            )
        return cached[1]


def _summaries(estimate: Estimate | None, name: str, definition: Definition) -> Summaries:
    stream = estimate.streams.by_key.get((name, definition.columns)) if estimate else None
    return stream.summaries if stream else {}


def _cuts(estimate: Estimate, name: str) -> str | None:
    """What the cluster's limits have cost a stream."""
    if estimate.streams.lost_rows_of(name):
        return (
            "the cluster holds more streams or labels than the limits allow, so rows of "
            f"{name!r} may be missing; delete some streams, and upgrade any node of release 0.1.0"
        )
    if estimate.streams.lost_labels_of(name):
        return (
            f"stream {name!r} has more labels than the limits allow. All its rows count, but those "
            "of the lightest labels count, wholly or in part, without their label"
        )
    return None


def _disagreement(
    name: str, definition: Definition, held: LocalStream | None, others: list[SharedStream]
) -> str | None:
    for heard in others:
        other = heard.definition
        if other.columns != definition.columns:
            how = f"{other.names}" if other.names != definition.names else "other scales or bounds"
            return (
                f"stream {name!r} has conflicting definitions: this node answers for the columns "
                f"{definition.names}, and another node has {how}, so their data stays apart; "
                "delete the stream where it is wrong, and define it again"
            )
        if held and held.explicit and heard.revision >= held.revision and other != definition:
            return (
                f"stream {name!r} has a definition on another node with another bandwidth, "
                "window_s or min_kernel_weight; each keeps to its own, so define it alike on all"
            )
    return None
