import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dkde_node._errors import InputError
from dkde_node._simulator import topologies


def test_a_ring_links_each_node_to_the_one_before_and_after():
    assert topologies.ring(4) == [[1, 3], [0, 2], [1, 3], [0, 2]]
    assert topologies.ring(2) == [[1], [0]]


def test_a_grid_with_a_short_last_row_does_not_wrap():
    assert topologies.grid(5) == [[1, 3], [0, 2, 4], [1], [0, 4], [1, 3]]


def test_geometric_links_are_the_pairs_within_the_radius():
    places = np.random.default_rng(1).random((40, 2))
    near = (cdist(places, places) <= 0.4) & ~np.eye(40, dtype=bool)
    peers = topologies.geometric(40, 0.4, np.random.default_rng(1))
    assert peers == [np.flatnonzero(row).tolist() for row in near]


@pytest.mark.parametrize("nodes", [2, 3, 10, 300])
def test_the_default_radius_connects_every_node(nodes):
    for seed in range(10):
        peers = topologies.geometric(nodes, None, np.random.default_rng(seed))
        assert topologies.part_sizes(peers).tolist() == [nodes]


def test_a_radius_that_overfills_a_view_is_refused():
    with pytest.raises(InputError, match="neighbours or more; lower it"):
        topologies.geometric(500, 1.0, np.random.default_rng(0))


def test_random_views_are_full_and_never_hold_their_owner():
    views = topologies.random_views(6, 30, np.random.default_rng(0))
    assert [set(view) for view in views] == [set(range(6)) - {node} for node in range(6)]


def test_a_node_that_nobody_knows_is_a_part_of_its_own():
    assert sorted(topologies.part_sizes([[1], [0], [0]])) == [1, 2]
