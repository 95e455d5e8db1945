"""The first paper's experiments at small sizes. docs/simulator.md has the full ones."""

import io

import pytest
from matplotlib.figure import Figure

from dkde_node._experiments.catalogue import EXPERIMENTS
from dkde_node._experiments.gossip import newscast
from dkde_node._experiments.report import Options


def report_of(name, nodes):
    progress = []
    report = EXPERIMENTS[name].run(Options(nodes=nodes, progress=progress.append))
    assert progress == sorted(progress)
    assert progress[-1] == pytest.approx(1)
    figure = Figure()
    report.draw(figure)
    figure.savefig(io.BytesIO(), format="svg")
    return report


def test_the_variance_falls_as_the_theorem_says_and_the_views_survive_half_the_nodes():
    report = report_of("convergence", nodes=60)
    [row] = report.rows
    assert 0.27 < report.results["factor"] < 0.35
    assert 0 < row["in_degree_least"] < row["in_degree_most"] < 2 * row["in_degree_mean"]
    assert row["connected_after_half_die"] == 1


@pytest.mark.parametrize("name", ["gossip-1d", "gossip-2d"])
def test_the_nodes_approach_the_pooled_estimate(name):
    results = report_of(name, nodes=20).results
    assert results["kl_cycle_12"] < 1e-5 < results["kl_cycle_6"] < 2e-2


def test_larger_messages_are_more_accurate():
    rows = [row for row in report_of("reduction", nodes=4).rows if row["L"] == row["M"]]
    sizes, errors = ([row[key] for row in rows] for key in ("bytes_per_node", "kl_balanced"))
    assert sizes == sorted(sizes)
    assert errors == sorted(errors, reverse=True)


def test_a_bad_start_leaves_gossiped_em_behind_a_good_one(monkeypatch):
    monkeypatch.setattr(newscast, "_POOLED_DRAWS", 2)
    kernels, good, bad = report_of("newscast-em", nodes=30).rows
    assert kernels["kl_at_end"] == pytest.approx(kernels["kl_pooled"], rel=0.01)
    assert bad["kl_at_end"] > good["kl_at_end"]


def test_crashes_cost_accuracy_but_less_than_losing_the_dead_nodes_rows():
    none, some, *_ = report_of("failures", nodes=36).rows
    assert none["kl_mean"] < some["kl_mean"] < some["kl_survivors_rows"]
