"""Prometheus metrics: every stream's figures, and the state of the node."""

from dkde_node._daemon.web.metrics.route import MetricsRoute

__all__ = ["MetricsRoute"]
