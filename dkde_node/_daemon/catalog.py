"""Which data answers for a stream: the estimate, the history, local data or a baseline."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from msgspec.structs import replace

from dkde_node._api.answers.coarseness import with_coarseness_noted
from dkde_node._api.answers.subject import QueriedStream, Source, Subject, Subjects
from dkde_node._api.shapes.operations import StreamInfo
from dkde_node._daemon.gateways.absences import gateway_warnings
from dkde_node._daemon.known_streams import KnownStreams
from dkde_node._daemon.local.keeper import Keeper
from dkde_node._daemon.pasts import Pasts, lost_rows, reports_on
from dkde_node._errors import NoDataError
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.remarks import remarks_on, site_warnings
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.definition import Definition
from dkde_node._model.provenance import Provenance, Scope
from dkde_node._model.series import label_of, respelled
from dkde_node._protocol.history.history import History
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import SharedStream

_LOCAL = Provenance("local", None, 0.0, converged=True, imbalance=0.0, nodes=1)
# Local data that stands in for the cluster's has not mixed with anything.
_STAND_IN = replace(_LOCAL, converged=False, imbalance=1.0)
_LACKS_GAPS = "some node may run release 0.1.0, which loses rows that have gaps; upgrade it"
_LACKS_GATEWAYS = (
    "the rows of gateways are not in this answer, as they are only in the history; upgrade any "
    "node of release 0.1.0, and define the stream alike everywhere, with no min_kernel_weight"
)
_LONGEST_STAY = 1.1  # of a row, in windows
_KEPT_TABLES = 400  # of quantiles, at about 170 kB each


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
        self._known = KnownStreams(keeper.holdings, ())
        self._pasts = Pasts()
        self._swept: KnownStreams | None = None
        self._was_asked = False  # since the last sweep
        # Each caches its bandwidth and tables, so it is kept for as long as its source is.
        self._queried: dict[tuple[str, Scope], tuple[object, QueriedStream]] = {}

    def subjects(self, name: str) -> Subjects:
        status, self._was_asked = self._status(), True
        return self._subjects(self._known_at(status), status, name)

    def cluster_subject(self, name: str) -> Subject | None:
        status = self._status()
        known = self._known_at(status)
        return self._subjects(known, status, name)("cluster") if name in known else None

    def all_subjects(self) -> dict[str, Subjects]:
        status = self._status()
        known = self._known_at(status)
        return {name: self._subjects(known, status, name) for name in known.names}

    def declarations(self) -> list[SharedStream]:
        return self._known_at(self._status()).declarations

    def describe(self, name: str) -> StreamInfo:
        status = self._status()
        return self._described(self._known_at(status), status, name)

    def describe_all(self) -> list[StreamInfo]:
        status = self._status()
        known = self._known_at(status)
        return [self._described(known, status, name) for name in known.names]

    def warnings(self) -> dict[str, str]:
        known = self._known_at(status := self._status())
        found = {name: self._disagreement(known, name) for name in known.disputed}
        history = known.holdings.history
        lost = {"history": lost_rows(history)} if history.losses else {}
        lost |= gateway_warnings(history.callers, status.time)
        lost |= {f"site {n} {at}": text for n, at, text in site_warnings(known.holdings)}
        return lost | {f"stream {name}": text for name, text in found.items() if text}

    def forget_vanished(self) -> None:
        """Drop what queries derived from data that has gone, and their tables if those are many."""
        status = self._status()
        known = self._known_at(status)
        if known is not self._swept:
            self._swept = known
            self._pasts.forget_vanished(known.holdings.history)
            for key, (source, queried) in list(self._queried.items()):
                if not _is_present(source, queried, key[1], known, status):
                    del self._queried[key]
        if self._was_asked:
            self._was_asked = False
            streams = [*(queried for _, queried in list(self._queried.values())), *self._pasts.made]
            kdes = [kde for queried in streams for kde in queried.made]
            if sum(len(kde.tables) for kde in kdes) > _KEPT_TABLES:
                for kde in kdes:
                    kde.tables.clear()

    def _known_at(self, status: NodeStatus) -> KnownStreams:
        known, holdings, heard = self._known, self._keeper.holdings, status.heard
        if known.holdings is not holdings or known.heard != heard:
            known = self._known = KnownStreams(holdings, heard)
        return known

    def _subjects(self, known: KnownStreams, status: NodeStatus, name: str) -> Subjects:
        """The state is fixed here, so that a query on another thread sees one consistent whole."""
        definition, history = known.marked(name), known.holdings.history
        reports = partial(reports_on, history, status, name, definition)
        opened: dict[Scope, Subject] = {}

        def warnings() -> list[str]:
            held, estimate = known.held(name, status.now), status.estimate
            found = [self._disagreement(known, name), _cuts(estimate, name) if estimate else None]
            return [*filter(None, found), *(remarks_on(held) if held else ())]

        def subject(scope: Scope) -> Subject:
            if scope not in opened:
                if scope in ("cluster", "live") and _is_past(known, status, name, definition):
                    found = self._pasts.of_cluster(history, status, name, definition, scope)
                    found = found._replace(warnings=warnings, reports=reports)
                else:
                    source = self._source(known, status, name, definition, scope)
                    caveats = tuple(_beside_history(history, status, name, definition, scope))
                    found = Subject(*source, warnings, caveats, reports=reports)
                    if definition.keeps_history and scope != "baseline":
                        found = found._replace(timed=partial(timed, scope, found))
                opened[scope] = noted(found)
            return opened[scope]

        def noted(found: Subject) -> Subject:
            is_frozen = found.provenance.scope == "baseline"
            until = found.stream.definition.coarse_until if is_frozen else known.coarse_until(name)
            if until is None:
                return found
            window_s = math.inf if is_frozen else definition.window_s or math.inf
            start = found.span.start if found.span else status.time - _LONGEST_STAY * window_s
            return with_coarseness_noted(found._replace(coarse_until=until), start)

        def timed(scope: Scope, plain: Subject) -> Subject:
            """It must not read `opened`: that cycle would keep old kernels in memory."""
            if scope == "local":
                return self._pasts.of_node(known.held(name, status.now), status, noted(plain))
            found = self._pasts.of_cluster(history, status, name, definition, scope)
            return noted(found._replace(warnings=warnings))

        return subject

    def _described(self, known: KnownStreams, status: NodeStatus, name: str) -> StreamInfo:
        definition, estimate = known.definition(name), status.estimate
        held = known.held(name, status.now)
        local_count = held.count if held else 0.0
        if _is_past(known, status, name, definition):
            count, keys = self._pasts.extent(known.holdings.history, status, name, definition)
        else:
            heard = estimate.streams.by_key.get((name, definition.columns)) if estimate else None
            count, keys = (heard.count, heard.summaries.labels) if heard else (0.0, ())
        labels = set(map(respelled, {*map(label_of, keys), *(held.labels if held else ())}))
        return StreamInfo(
            name,
            definition.columns,
            definition.bandwidth,
            definition.window_s,
            definition.min_kernel_weight,
            held=held is not None,
            count=count or local_count,
            local_count=local_count,
            classes=sorted(label for label in labels if label is not None),
            has_baseline=name in known.holdings.baselines,
            tags=definition.tags,
            history_s=definition.history_s,
            missing=definition.missing,
        )

    def _disagreement(self, known: KnownStreams, name: str) -> str | None:
        others = [heard for heard in known.variants(name) if not self._is_echo(heard)]
        return _disagreement(name, known.definition(name), known.holdings.streams.get(name), others)

    def _source(
        self,
        known: KnownStreams,
        status: NodeStatus,
        name: str,
        definition: Definition,
        scope: Scope,
    ) -> tuple[QueriedStream, Provenance]:
        if scope == "baseline":
            return self._baseline(known.holdings, status.now, name)
        estimate = status.live if scope == "live" else status.estimate
        if scope != "local" and estimate is not None:
            heard = estimate.streams.by_key.get((name, definition.columns))
            if heard is not None and (
                heard.summaries.labels or not known.has_rows(name, status.now)
            ):
                queried = self._cached(name, scope, heard, definition, heard.summaries)
                lag = estimate.lag_of(heard.key)
                return queried, Provenance(
                    scope,
                    lag.round,
                    max(status.now - estimate.finished_at, 0.0) + lag.behind_s,
                    estimate.converged and not estimate.streams.lost_rows_of(name),
                    estimate.imbalance,
                    lag.nodes,
                )
        held = known.held(name, status.now)
        queried = self._cached(
            name, "local", held, definition, lambda: held.shared.summaries if held else {}
        )
        return queried, _LOCAL if scope == "local" else _STAND_IN

    def _baseline(
        self, holdings: Holdings, now: float, name: str
    ) -> tuple[QueriedStream, Provenance]:
        frozen = holdings.baselines.get(name)
        if frozen is None:
            raise NoDataError(
                f"stream {name!r} has no baseline on this node; freeze one with "
                f"PUT /v1/streams/{name}/baseline, or `dkde baseline`"
            )
        queried = self._cached(name, "baseline", frozen, frozen.definition, frozen.summaries)
        age_s = (frozen.provenance.age_s or 0.0) + max(now - frozen.frozen_at, 0.0)
        return queried, replace(frozen.provenance, scope="baseline", age_s=age_s)

    def _cached(
        self,
        name: str,
        scope: Scope,
        source: object,
        definition: Definition,
        summaries: Source,
    ) -> QueriedStream:
        cached = self._queried.get((name, scope))
        if cached is None or cached[0] is not source or cached[1].definition != definition:
            cached = self._queried[name, scope] = (
                source,
                QueriedStream(name, definition, summaries),
            )
        return cached[1]


def _is_present(
    source: object, queried: QueriedStream, scope: Scope, known: KnownStreams, status: NodeStatus
) -> bool:
    name = queried.name
    if scope == "baseline":
        return source is known.holdings.baselines.get(name)
    if scope == "local":
        return name in known and source is known.held(name, status.now)
    heard = status.estimate.streams.by_key if status.estimate else {}
    return source is heard.get((name, queried.definition.columns))


def _is_past(known: KnownStreams, status: NodeStatus, name: str, definition: Definition) -> bool:
    """Whether the history answers for the present. It is never added to the estimate."""
    history, key, estimate = known.holdings.history, (name, definition.columns), status.estimate
    if definition.min_kernel_weight or not (definition.history_s or history.blocks):
        return False
    heard = estimate.streams.by_key.get(key) if estimate else None
    has_rows = bool(heard and heard.summaries)
    if key not in history.by_stream:
        return definition.keeps_history and not (has_rows or known.has_rows(name, status.now))
    # Nodes of release 0.1.0 add nothing to the history, but a gossiped round has all windows.
    return not (has_rows and estimate and estimate.tally is None and status.has_first_release)


def _beside_history(
    history: History, status: NodeStatus, name: str, definition: Definition, scope: Scope
) -> Iterator[str]:
    """What an answer lacks that is not the history's."""
    if status.has_first_release and definition.missing == "keep" and scope != "local":
        yield _LACKS_GAPS
    if scope in ("cluster", "live") and name in history.counts and history.callers.feeding(name):
        yield _LACKS_GATEWAYS


def _differ(heard: Definition, own: Definition) -> bool:
    """Release 0.1.0 passes a definition on without its tags and history."""
    return heard.as_given() not in (own.as_given(), own.plain())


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
    if estimate.streams.lost_detail_of(name):
        return (
            f"stream {name!r} has too many labels and columns for one message, so it has fewer "
            "kernels than usual and its answers are coarse; use fewer labels, or fewer columns"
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
        if (
            held
            and held.explicit
            and heard.revision >= held.revision
            and _differ(other, definition)
        ):
            return (
                f"stream {name!r} has a definition on another node with another bandwidth, "
                "window_s, min_kernel_weight, tags or history_s; each keeps to its own, so define "
                "it alike on all"
            )
    return None
