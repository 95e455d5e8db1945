"""What a scrape says about gateways. A cluster that has none gets no lines."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gateways.daemon import GatewayDaemon


def of_gateways(daemon: Daemon, time: float) -> Iterator[Metric]:
    if isinstance(daemon, GatewayDaemon):
        text = "The weight on this gateway that no hub has stored yet."
        yield GaugeMetricFamily("dkde_waiting_rows", text, daemon.waiting_rows)
    if expected := daemon.keeper.holdings.history.callers.expected:
        yield GaugeMetricFamily(
            "dkde_gateways", "The gateways that call the cluster.", len(expected)
        )
        text = "The time since the last call of each gateway that has missed two."
        silent = GaugeMetricFamily("dkde_gateway_silent_seconds", text, labels=["name", "id"])
        for caller in expected:
            if caller.is_overdue(time):
                silent.add_metric([caller.name, f"{caller.id:016x}"], time - caller.called_at)
        yield silent
