import doctest

import numpy as np
import pytest

from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._simulator import simulation as simulation_module
from dkde_node._simulator.data import Dataset
from dkde_node._simulator.generated import five_gaussians
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.scenario import Faults, Scenario
from dkde_node._simulator.simulation import Simulation


def cycles_of(nodes=10, cycles=12, rows=None, **scenario):
    shards = five_gaussians(rows or nodes, 1, random_seed=0).dealt(nodes, "sorted")
    simulation = Simulation(Scenario(nodes, cycles, **scenario), shards)
    return [simulation.measured_step() for _ in range(cycles)]


def test_the_example_in_the_docstring_runs():
    result = doctest.testmod(simulation_module)
    assert result.attempted
    assert not result.failed


def test_the_seed_alone_decides_a_faulty_run():
    scenario = {
        "cycles": 5,
        "conditions": Conditions(0.01, 0.1, 0.1, 0.1, 0.1),
        "faults": Faults(crash=0.02, leave=0.02, churn=0.05),
    }
    first = cycles_of(random_seed=1, **scenario)
    assert first == cycles_of(random_seed=1, **scenario)
    assert first != cycles_of(random_seed=2, **scenario)


@pytest.mark.parametrize("cycles", [20, 45])
def test_a_long_run_stays_in_one_round(cycles):
    errors = [cycle.kl_mean for cycle in cycles_of(nodes=4, cycles=cycles)]
    assert max(errors[14:]) < 1e-6 < errors[0]


def test_every_node_ends_with_the_pooled_mean_of_uneven_weighted_and_empty_shards():
    shards = [Dataset.of([0.0] * 9), Dataset.of([10.0], np.array([3.0])), Dataset.of([])]
    simulation = Simulation(Scenario(3, 15), shards)
    for _ in range(15):
        simulation.step()
    means = [kernels.moments()[0][0] for kernels in simulation.held_kernels()]
    assert means == pytest.approx([2.5] * 3, rel=1e-3)


def test_fewer_kernels_cost_accuracy_and_save_bytes():
    small, large = (
        cycles_of(nodes=5, rows=200, protocol=ProtocolSettings(message_kernels=kernels))[-1]
        for kernels in (2, 200)
    )
    assert small.kl_mean > 100 * large.kl_mean
    assert small.bytes < large.bytes / 2


def test_a_ring_mixes_more_slowly_than_a_grid_and_a_grid_than_peer_sampling():
    ring, grid, sampling = (
        cycles_of(nodes=16, cycles=13, topology=name)[-1] for name in ("ring", "grid", "sampling")
    )
    assert ring.kl_mean > grid.kl_mean > sampling.kl_mean
    assert (ring.converged, sampling.converged) == (0, 1)


def test_the_halves_of_a_partition_count_themselves_until_it_heals():
    cycles = cycles_of(cycles=30, faults=Faults(partition=(1, 10)))
    assert cycles[9].counted_most == 5
    assert cycles[-1].counted_least == 10


@pytest.mark.parametrize(("fault", "counted"), [("one_way", (1, 8)), ("firewalled", (10, 10))])
def test_a_node_takes_part_from_behind_a_firewall_but_not_if_it_hears_nothing(fault, counted):
    last = cycles_of(faults=Faults(**{fault: 0.2}))[-1]
    assert (last.counted_least, last.counted_most) == counted


def test_crashes_lose_rows_that_graceful_exits_hand_over():
    crashed, left = (cycles_of(nodes=20, faults=Faults(**{f: 0.1}))[-1] for f in ("crash", "leave"))
    assert max(crashed.nodes, left.nodes) < 12
    assert left.kl_mean < crashed.kl_mean


def test_churn_keeps_the_cluster_at_its_size_and_counts_no_node_twice():
    cycles = cycles_of(faults=Faults(churn=0.1))
    assert {cycle.nodes for cycle in cycles} == {10}
    assert max(cycle.counted_most for cycle in cycles) <= 10
    assert cycles[-1].kl_mean > cycles_of()[-1].kl_mean


def test_a_cluster_that_dies_out_by_chance_has_no_figures():
    runs = (cycles_of(2, 1, random_seed=seed, faults=Faults(crash=0.5))[0] for seed in range(20))
    dead = next(cycle for cycle in runs if cycle.nodes == 0)
    assert (dead.kl_mean, dead.counted_most, dead.bytes) == (None, None, 0)
