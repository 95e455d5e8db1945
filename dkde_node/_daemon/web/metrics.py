"""The figures of `/metrics`. The empty label stands for all of a stream's rows."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from prometheus_client import ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    InfoMetricFamily,
    Metric,
    UnknownMetricFamily,
)

from dkde_node._api.answers.subject import Choice, QueriedStream, Subjects
from dkde_node._daemon.daemon import Daemon
from dkde_node._density.kernels.backend import BACKEND
from dkde_node._density.queries.distances import kolmogorov_smirnov
from dkde_node._density.queries.kde import Kde
from dkde_node._model.provenance import Scope
from dkde_node._version import VERSION

_EXCHANGE_OUTCOMES = ("completed", "answered", "taken_back", "abandoned", "cut_short")
_STATSD_OUTCOMES = ("taken", "ignored", "malformed", "dropped")
_FAULTS = ("missing", "non_finite", "out_of_bounds")
_PROCESS = ProcessCollector(registry=None)


class Metrics:
    """Made on the event loop, which takes the node's state. `collect` then suits a thread."""

    def __init__(self, daemon: Daemon) -> None:
        catalog = daemon.catalog
        self._streams = {name: catalog.subjects(name) for name in catalog.names()}
        self._levels = list(dict.fromkeys(daemon.settings.metrics_quantiles))
        self._of_node = list(_of_node(daemon))

    def collect(self) -> list[Metric]:
        return self._families

    @cached_property
    def _families(self) -> list[Metric]:
        return [*_of_streams(self._streams, self._levels), *self._of_node, *_PROCESS.collect()]


def _of_streams(streams: Mapping[str, Subjects], levels: list[float]) -> list[Metric]:
    # Both are gauges, but Prometheus keeps `quantile` and `_count` for summaries and the untyped.
    quantile = UnknownMetricFamily(
        "dkde_quantile",
        "A quantile of a column. Every node repeats the cluster's, so use max by, never sum.",
        labels=["stream", "column", "label", "scope", "quantile"],
    )
    count = UnknownMetricFamily(
        "dkde_count", "The total sample weight.", labels=["stream", "label", "scope"]
    )
    drift = GaugeMetricFamily(
        "dkde_drift",
        "The Kolmogorov-Smirnov distance of this node's data from the cluster's: 0 to 1.",
        labels=["stream", "column", "label"],
    )
    scopes: tuple[Scope, ...] = ("cluster", "local")
    for name, subjects in streams.items():
        # A stream that is in no finished round has no figure for the cluster.
        models = {
            s: subject.stream for s in scopes if (subject := subjects(s)).provenance.scope == s
        }
        for scope, model in models.items():
            for label in (None, *model.classes):
                found = model.kde(Choice(label)) if model.holds(label) else None
                count.add_metric([name, label or "", scope], found.count if found else 0)
                for column, level, value in _quantiles(found, levels) if found else ():
                    quantile.add_metric([name, column, label or "", scope, str(level)], value)
        if "cluster" in models:
            for column, label, distance in _drifts(models["local"], models["cluster"]):
                drift.add_metric([name, column, label or ""], distance)
    return [quantile, count, drift]


def _quantiles(kde: Kde, levels: list[float]) -> Iterator[tuple[str, float, float]]:
    for at, column in enumerate(kde.names):
        for level in levels:
            yield column, level, kde.table(at).quantile([level]).item()


def _drifts(
    local: QueriedStream, cluster: QueriedStream
) -> Iterator[tuple[str, str | None, float]]:
    for label in (None, *local.classes):
        if local.holds(label) and cluster.holds(label):
            ours, theirs = local.kde(Choice(label)), cluster.kde(Choice(label))
            for at, column in enumerate(ours.names):
                yield column, label, kolmogorov_smirnov(ours.table(at), theirs.table(at))


def _of_node(daemon: Daemon) -> Iterator[Metric]:
    node, writes = daemon.node, daemon.writes
    status = daemon.status()
    estimate = status.estimate
    build = {"version": VERSION, "backend": BACKEND, "cluster": node.settings.cluster}
    yield InfoMetricFamily("dkde_build", "This node's release and cluster.", build)
    gauges: list[tuple[str, str, float]] = [
        (
            "nodes",
            "The nodes in the estimate; 0 before the first.",
            estimate.nodes if estimate else 0,
        ),
        ("peers", "The peers in this node's view.", len(status.peers)),
        ("warnings", "The warnings that /v1/node lists.", len(daemon.warnings())),
        (
            "round_period_seconds",
            "From one round to the next.",
            status.pace.period_s,
        ),
    ]
    if estimate is not None:
        gauges += [
            ("estimate_age_seconds", "Since its round ended.", estimate.stamp(status.now).age_s),
            ("estimate_converged", "1 if its round mixed well.", estimate.converged),
            ("estimate_imbalance", "How unevenly its round mixed: 0 to 1.", estimate.imbalance),
        ]
    for name, text, value in gauges:
        yield GaugeMetricFamily(f"dkde_{name}", text, value)
    yield CounterMetricFamily("dkde_accepted_rows", "Rows added here.", writes.accepted_rows)
    yield CounterMetricFamily(
        "dkde_unlabelled_rows", "Those whose label did not fit.", writes.unlabelled_rows
    )
    for name, text, key, counts, usual in (
        ("gossip_bytes", "Message bodies.", "direction", daemon.traffic, ("sent", "received")),
        ("exchanges", "Exchanges of mass.", "outcome", status.exchanges, _EXCHANGE_OUTCOMES),
        ("rejected_rows", "Rows turned away.", "reason", writes.rejected_rows, _FAULTS),
        ("statsd_lines", "StatsD lines.", "outcome", daemon.statsd_lines, _STATSD_OUTCOMES),
    ):
        family = CounterMetricFamily(f"dkde_{name}", text, labels=[key])
        for kind in sorted({*usual, *counts}):
            family.add_metric([kind], counts.get(kind, 0))
        yield family
