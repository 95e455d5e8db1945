"""The mixture that a node holds after a round, by the exchange's arithmetic alone."""

import numpy as np

from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summarising import summarise_rows

SENT, KEPT, CYCLES = 128, 256, 15


def gossiped(rows, nodes=8, seed=0, weights=None):
    """Each node's kernels, after the rows were dealt out and mixed by random exchanges."""
    rng = np.random.default_rng(seed)
    rows = np.asarray(rows, dtype=float).reshape(len(rows), -1)
    nodes = min(nodes, len(rows))
    states = [
        summarise_rows(
            rows[node::nodes].copy(), None if weights is None else weights[node::nodes].copy(), KEPT
        )
        for node in range(nodes)
    ]
    for caller in list(range(nodes)) * CYCLES if nodes > 1 else []:
        callee = (caller + rng.integers(1, nodes)) % nodes
        halves = {node: states[node].scaled(0.5) for node in (caller, callee)}
        for node, peer in ((caller, callee), (callee, caller)):
            arrived = reduce_kernels(halves[peer], SENT)
            states[node] = reduce_kernels(Kernels.union([halves[node], arrived]), KEPT)
    return states
