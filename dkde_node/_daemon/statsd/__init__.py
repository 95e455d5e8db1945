"""StatsD timers, histograms and distributions over UDP, as samples."""

from dkde_node._daemon.statsd.listener import listening

__all__ = ["listening"]
