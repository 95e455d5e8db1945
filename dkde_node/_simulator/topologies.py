"""Who knows whom at the start: for each node, the numbers of its peers."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError

Topology = Literal["sampling", "ring", "grid", "geometric"]
Peers = list[list[int]]


def random_views(nodes: int, size: int, rng: np.random.Generator) -> Peers:
    """Where peer sampling starts from, in a cluster that has been up for a while."""
    others = (rng.choice(nodes - 1, min(size, nodes - 1), replace=False) for _ in range(nodes))
    return [(view + (view >= node)).tolist() for node, view in enumerate(others)]


def ring(nodes: int) -> Peers:
    return _both_ways(nodes, ((node, (node + 1) % nodes) for node in range(nodes)))


def grid(nodes: int) -> Peers:
    """As square as it can be, with open edges; the last row may be short."""
    width = math.ceil(math.sqrt(nodes))
    across = [(node, node + 1) for node in range(nodes - 1) if (node + 1) % width]
    return _both_ways(nodes, across + [(node, node + width) for node in range(nodes - width)])


def geometric(nodes: int, radius: float | None, rng: np.random.Generator) -> Peers:
    """Nodes scattered over the unit square, and linked when within the radius of each other."""
    from scipy.spatial import KDTree

    tree = KDTree(places := rng.random((nodes, 2)))

    def within(reach: float) -> Peers:
        if np.max(tree.query_ball_point(places, reach, return_length=True)) > limits.MAX_VIEW_SIZE:
            raise LimitError(
                f"--radius {reach:g} gives a node {limits.MAX_VIEW_SIZE} neighbours or more; "
                "lower it"
            )
        return _both_ways(nodes, tree.query_pairs(reach))

    reach = radius or math.sqrt(2 * math.log(nodes) / (math.pi * nodes))
    while (parts := len(part_sizes(peers := within(reach)))) > 1:
        if radius:
            raise InputError(
                f"--radius {radius:g} leaves the nodes in {parts} groups that cannot reach each "
                "other; raise it, or leave it out"
            )
        reach *= 1.1
    return peers


def part_sizes(peers: Sequence[Sequence[int]]) -> NDArray[np.intp]:
    """The sizes of the groups in which every node can reach every other."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    targets = np.array([peer for view in peers for peer in view], dtype=np.int32)
    starts = np.cumsum([0, *map(len, peers)], dtype=np.int32)
    graph = csr_array((np.ones(len(targets)), targets, starts), shape=(len(peers), len(peers)))
    return np.bincount(connected_components(graph, connection="strong")[1])


def _both_ways(nodes: int, links: Iterable[tuple[int, int]]) -> Peers:
    peers: list[set[int]] = [set() for _ in range(nodes)]
    for one, other in links:
        peers[one].add(other)
        peers[other].add(one)
    return [sorted(view) for view in peers]
