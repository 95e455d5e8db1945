"""How much of the cluster's rows a node holds, and so what it costs to miss or miscount it.

A node's *stake* is the largest share of any stream that is its own. So the stakes of some nodes add
up to at least their share of every stream.
"""

import struct

from dkde_node._protocol.streams import SharedStreams

CONVERGED_BELOW = 0.1  # imbalance
LEAST_STAKE, MOST_STAKE = 1e-12, 1e12

_TOLERATED_SHARE = 0.01  # of the rows of a stream, in a round that has converged
_64_BITS = (1 << 64) - 1


def stake_of(own: SharedStreams, cluster: SharedStreams | None) -> float:
    """A stream that the cluster has yet to count is taken to hold one row, so this may pass 1."""
    stake = 0.0
    for key, stream in own.by_key.items():
        if stream.summaries:
            counted = cluster.by_key.get(key) if cluster else None
            whole = counted.count if counted and counted.summaries else 1.0
            stake = max(stake, stream.count / whole, LEAST_STAKE)
    return in_single_precision(min(stake, MOST_STAKE))


def imbalance_of(share_in_doubt: float) -> float:
    """Of a round that may have missed or miscounted this share of a stream's rows."""
    return min(share_in_doubt * CONVERGED_BELOW / _TOLERATED_SHARE, 1.0)


def in_single_precision(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


def draw(node: int, number: int) -> float:
    """A node's lot in a round, between 0 and 1, which every peer can work out: SplitMix64."""
    bits = (node + (number + 1) * 0x9E3779B97F4A7C15) & _64_BITS
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & _64_BITS
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & _64_BITS
    return (((bits ^ (bits >> 31)) >> 12) + 0.5) / (1 << 52)
