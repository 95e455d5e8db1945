"""One scrape of `/metrics`: the streams' figures, and then the node's own."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from dkde_node._api.answers.subject import Subject
from dkde_node._daemon import clock
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.web.metrics.findings import of_answers
from dkde_node._daemon.web.metrics.gateways import of_gateways
from dkde_node._daemon.web.metrics.lines import FAMILIES, Samples
from dkde_node._daemon.web.metrics.streams import StreamSamples
from dkde_node._daemon.web.metrics.windows import WindowSamples
from dkde_node._density.kernels.backend import BACKEND
from dkde_node._version import VERSION

Encoder = Callable[[Collector], bytes]

_EXCHANGE_OUTCOMES = ("completed", "answered", "taken_back", "abandoned", "cut_short")
_STATSD_OUTCOMES = ("taken", "ignored", "malformed", "dropped")
_FAULTS = ("missing", "non_finite", "out_of_bounds")
_PROCESS = ProcessCollector(registry=None)


class _Families(NamedTuple):
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


class Metrics:
    """Made on the event loop, which takes the node's state. `pieces` then suits a thread."""

    def __init__(self, daemon: Daemon, samples: StreamSamples, windows: WindowSamples) -> None:
        self._streams = daemon.catalog.all_subjects().values()
        self._samples, self._windows = samples, windows
        self._of_node = list(_of_node(daemon))
        self._estimate = daemon.status().estimate

    def pieces(self, encode: Encoder) -> Iterator[bytes]:
        """The body, in the format of one of prometheus-client's encoders."""
        for at, family in enumerate(FAMILIES):
            help_line, type_line, *_ = encode(_Families([family])).splitlines()
            name = b"\n" + type_line.split()[2]
            yield help_line + b"\n" + type_line
            yield from (samples[at].replace(b"\n", name) for samples in self._of_streams)
            yield b"\n"
        yield encode(self._others)

    @cached_property
    def _of_streams(self) -> list[Samples]:
        present = map(self._samples.of, self._streams)
        return [*present, *self._windows.of(self._of_cluster, clock.now())]

    @cached_property
    def _of_cluster(self) -> list[Subject]:
        return [subjects("cluster") for subjects in self._streams]

    @cached_property
    def _others(self) -> _Families:
        families = [*of_answers(self._of_cluster), *self._of_node, *_PROCESS.collect()]
        if self._estimate is not None:
            is_sound = self._estimate.converged and not any(s.caveats for s in self._of_cluster)
            text = "1 if its round mixed well, and no stream's figures have caveats."
            families.append(GaugeMetricFamily("dkde_estimate_converged", text, is_sound))
        return _Families(families)


def _of_node(daemon: Daemon) -> Iterator[Metric]:
    node, writes = daemon.node, daemon.writes
    status = daemon.status()
    estimate, history = status.estimate, daemon.keeper.holdings.history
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
        ("history_bytes", "This node's copy of the history.", history.size_bytes),
        ("history_behind", "1 while it may lack much that its peers hold.", status.is_behind),
        ("history_losses", "Blocks of rows that the history has lost.", len(history.losses)),
    ]
    if estimate is not None:
        gauges += [
            ("estimate_age_seconds", "Since its round ended.", estimate.stamp(status.now).age_s),
            ("estimate_imbalance", "How unevenly its round mixed: 0 to 1.", estimate.imbalance),
        ]
    for name, text, value in gauges:
        yield GaugeMetricFamily(f"dkde_{name}", text, value)
    yield from of_gateways(daemon, status.time)
    if (dropped := daemon.statsd_dropped_packets) is not None:
        yield CounterMetricFamily("dkde_statsd_dropped_packets", "Lost before being read.", dropped)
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
