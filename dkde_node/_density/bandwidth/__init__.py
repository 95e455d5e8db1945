"""The matrix H that is added to every kernel, chosen from the mixture and its size alone."""

from dkde_node._density.bandwidth.choosing import Bandwidth, choose_bandwidth

__all__ = ["Bandwidth", "choose_bandwidth"]
