"""Figures 1 and 2: one row on each node, and each node's estimate against the pooled one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._experiments.gossip.runs import Progress, mean, on_five_gaussians, parameters_of
from dkde_node._experiments.report import Cell, ExperimentOptions, Report
from dkde_node._simulator.drawing import draw_divergence
from dkde_node._simulator.reference import Reference
from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Cycle

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CYCLES = 12
_SHOWN_CYCLES = (2, 4, 6)


@dataclass
class _Run:
    reference: Reference
    cycles: list[Cycle]
    one_node: dict[int, Evaluator]  # a random node's estimate, by cycle


def one_column(options: ExperimentOptions) -> Report:
    return _report(options, options.nodes or 200, columns=1)


def two_columns(options: ExperimentOptions) -> Report:
    return _report(options, options.nodes or 600, columns=2)


def _report(options: ExperimentOptions, nodes: int, columns: int) -> Report:
    scenario, count = Scenario(nodes, _CYCLES, options.random_seed), options.runs or 1
    progress = Progress(options, count * _CYCLES)
    runs = [_run(scenario, run, columns, progress) for run in range(count)]
    by_cycle = list(zip(*(run.cycles for run in runs), strict=True))
    kl = {same[0].cycle: mean(c.kl_mean for c in same) for same in by_cycle}
    rows: list[dict[str, Cell]] = [
        {
            "cycle": same[0].cycle,
            "kl_mean": kl[same[0].cycle],
            "kl_var": mean(c.kl_var for c in same),
            "kl_mean_worst_run": max(c.kl_mean or 0 for c in same),
            "bytes_per_node": round(mean(c.bytes_per_node for c in same)),
        }
        for same in by_cycle
    ]
    return Report(
        f"Five Gaussians in {columns}-D: KL from the pooled estimate to each node's",
        parameters_of(scenario) | {"rows_per_node": 1, "runs": count},
        rows,
        partial(_draw_line if columns == 1 else _draw_plane, runs[0]),
        [
            f"Mean KL is {kl[4]:.1e} at cycle 4, {kl[6]:.1e} at 6 and {kl[12]:.1e} at 12.",
            "The paper shows a small error after 4 cycles, and a close estimate after 6.",
        ],
        {"kl_cycle_6": kl[6], "kl_cycle_12": kl[12]},
    )


def _run(scenario: Scenario, number: int, columns: int, progress: Progress) -> _Run:
    simulation = on_five_gaussians(scenario, number, columns)
    run = _Run(simulation.reference, [], {})
    for cycle in range(1, scenario.cycles + 1):
        run.cycles.append(simulation.measured_step())
        if cycle in _SHOWN_CYCLES:
            run.one_node[cycle] = run.reference.smoothed(simulation.held_kernels()[0])
        progress.tick()
    return run


def _draw_line(run: _Run, figure: Figure) -> None:
    density, divergence = figure.subplots(1, 2)
    x, values = np.linspace(-8, 9, 400)[:, None], run.reference.rows.values[:, 0]
    density.fill_between(x[:, 0], np.exp(run.reference.logpdf(x)), color="0.85", label="pooled")
    for (cycle, estimate), style in zip(run.one_node.items(), (":", "--", "-"), strict=True):
        density.plot(x, np.exp(estimate.logpdf(x)), style, label=f"one node, cycle {cycle}")
    density.plot(values, np.zeros(len(values)), "k|", alpha=0.4)
    density.set(xlabel="x", ylabel="density")
    density.legend()
    draw_divergence(divergence, run.cycles)


def _draw_plane(run: _Run, figure: Figure) -> None:
    pooled, node, divergence = figure.subplots(1, 3)
    axis, cycle = np.linspace(-8, 9, 120), _SHOWN_CYCLES[-1]
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    heights = [np.exp(density.logpdf(points)) for density in (run.reference, run.one_node[cycle])]
    levels = heights[0].max() * 0.5 ** np.arange(6.5, 0, -1)
    titles = "pooled estimate, and the rows", f"one node, cycle {cycle}"
    for axes, height, title in zip((pooled, node), heights, titles, strict=True):
        axes.contour(axis, axis, height.reshape(len(axis), -1), levels, norm="log", linewidths=1)
        axes.set(title=title, xlabel="x1", ylabel="x2")
    pooled.plot(*run.reference.rows.values.T, "k.", ms=1.5, alpha=0.5)
    draw_divergence(divergence, run.cycles)
