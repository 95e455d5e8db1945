"""The first paper's experiments at small sizes. docs/simulator.md has the full ones."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from dkde_node._experiments.catalogue import EXPERIMENTS
from dkde_node._experiments.gossip import newscast
from dkde_node._experiments.gossip.runs import on_five_gaussians, parameters_of
from dkde_node._experiments.report import ExperimentOptions
from dkde_node._simulator.data import streams_of
from dkde_node._simulator.scenario import Scenario


def report_of(name, nodes):
    progress = []
    report = EXPERIMENTS[name].run(ExperimentOptions(nodes=nodes, progress=progress.append))
    assert progress == sorted(progress)
    assert progress[-1] == pytest.approx(1)
    figure = Figure()
    report.draw(figure)
    figure.savefig(io.BytesIO(), format="svg")
    return report


@pytest.mark.slow
def test_the_variance_falls_as_the_theorem_says_and_the_views_survive_half_the_nodes():
    convergence = report_of("convergence", nodes=100)
    [row] = convergence.rows
    assert 0.28 < convergence.results["factor"] < 0.35
    least, most = map(int, row["in_degree"].split(" to "))
    assert 15 <= least < most <= 45
    assert (row["connected"], row["counted"]) == (1, "100 to 100")
    assert row["kl_mean"] < 1e-6


def test_the_kernel_weights_even_out_as_fast_as_the_tokens_that_stand_for_them():
    convergence = report_of("convergence", nodes=16)  # so that every node's token is kept
    simulation = on_five_gaussians(Scenario(16, 23), run=0, columns=1, rows_each=2)
    for _ in range(20):
        simulation.step()
    weights = [k.weights[np.argsort(k.means[:, 0])] / k.weight for k in simulation.held_kernels()]
    at_first = np.var([0.5] + [0] * 15)
    factor = (np.var(weights, axis=0).mean() / at_first) ** (1 / 20)
    assert convergence.results["factor"] == pytest.approx(factor, rel=0.005)


@pytest.mark.parametrize("name", ["gossip-1d", "gossip-2d"])
def test_the_nodes_approach_the_pooled_estimate(name):
    results = report_of(name, nodes=20).results
    assert results["kl_cycle_12"] < 1e-5 < results["kl_cycle_6"] < 2e-2


@pytest.mark.slow
def test_larger_messages_are_more_accurate():
    rows = [row for row in report_of("reduction", nodes=4).rows if row["L"] == row["M"]]
    sizes, errors = ([row[key] for row in rows] for key in ("bytes_per_node", "kl_balanced"))
    assert sizes[0] < sizes[2] < sizes[3]  # up to 16 kernels travel unrounded, and 32 take less
    assert errors == sorted(errors, reverse=True)


@pytest.mark.slow
def test_a_bad_start_leaves_gossiped_em_behind_a_good_one(monkeypatch):
    monkeypatch.setattr(newscast, "_POOLED_DRAWS", 2)
    kernels, good, bad = report_of("newscast-em", nodes=200).rows  # fewer rows rank nothing
    assert kernels["kl_at_end"] == pytest.approx(kernels["kl_pooled"], rel=0.01)
    assert bad["kl_at_end"] > good["kl_at_end"]


def test_crashes_cost_accuracy_but_less_than_losing_the_dead_nodes_rows():
    none, some, *_ = report_of("failures", nodes=36).rows
    assert none["kl_mean"] < some["kl_mean"] < some["kl_survivors_rows"]


@pytest.mark.parametrize(("columns", "name"), [(1, "L_of_small_messages"), (6, "L")])
def test_the_parameters_give_the_kernels_that_a_message_has(columns, name):
    scenario = Scenario(2, 1)
    rows = np.random.default_rng(0).normal(size=(2000, columns))
    (sent,) = scenario.protocol.sendable(streams_of(rows, scenario.protocol)).all
    assert sent.summaries.largest == pytest.approx(parameters_of(scenario)[name], rel=0.1)
