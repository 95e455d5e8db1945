"""A gateway answers for the cluster from the estimates that it took with its last call."""

from collections.abc import Iterator

from msgspec.structs import replace

from dkde_node._api.answers.subject import Span, Subject, Subjects
from dkde_node._daemon.catalog import Catalog
from dkde_node._daemon.gateways.absences import date_of
from dkde_node._daemon.known_streams import KnownStreams
from dkde_node._errors import NoDataError
from dkde_node._holdings.delivering import dispatches_in
from dkde_node._model.provenance import Scope
from dkde_node._protocol.history.callers import is_overdue
from dkde_node._protocol.status import NodeStatus

_NO_COPY = (
    "this gateway has no estimate of the cluster's rows yet, so the answer is of its own; "
    "`dkde sync` takes one, from two rounds after the first rows were delivered"
)


class GatewayCatalog(Catalog):
    def subjects(self, name: str) -> Subjects:
        subjects, holdings = super().subjects(name), self._keeper.holdings
        outlook = dispatches_in(holdings).outlook
        is_own = name in holdings.streams or name in holdings.baselines
        if not is_own and outlook is not None and name not in outlook.glosses:
            raise NoDataError(
                f"this gateway took no estimate of stream {name!r} with its last call; define "
                "the stream here, or push rows to it, and the next call brings one"
            )
        return subjects

    def _subjects(self, known: KnownStreams, status: NodeStatus, name: str) -> Subjects:
        others, definition = super()._subjects(known, status, name), known.marked(name)
        own, estimate = dispatches_in(known.holdings), status.estimate
        copy = estimate.streams.by_key.get((name, definition.columns)) if estimate else None
        gloss = own.outlook.glosses.get(name) if own.outlook else None

        def subject(scope: Scope) -> Subject:
            if scope in ("local", "baseline"):
                return others(scope)._replace(reports=None)
            local = others("local")
            if copy is None or gloss is None:
                stand_in = replace(local.provenance, converged=False, imbalance=1.0)
                return Subject(local.stream, stand_in, local.warnings, (_NO_COPY,))
            age_s = (gloss.provenance.age_s or 0.0) + max(status.time - own.copied_at, 0.0)
            return Subject(
                self._cached(name, "cluster", copy, definition, copy.summaries),
                replace(gloss.provenance, scope=scope, age_s=age_s),
                local.warnings,
                span=gloss.span and Span(*gloss.span),
                absences=lambda _: [*gloss.warnings, *_staleness(own.copied_at, status)],
                has_tags=gloss.has_tags,
            )

        return subject


def _staleness(copied_at: float, status: NodeStatus) -> Iterator[str]:
    if is_overdue(copied_at, status.pace.period_s, status.time):
        yield (
            f"this gateway has taken no estimate since {date_of(copied_at)}, so the answer is of "
            "the cluster's rows as they were then"
        )
