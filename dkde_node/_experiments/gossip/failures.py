"""Figure 4: nodes crash before every cycle, and the rest are measured against all the rows."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from dkde_node._density.kernels.sets import Kernels
from dkde_node._errors import InputError
from dkde_node._experiments.gossip.runs import Progress, mean, on_five_gaussians, parameters_of
from dkde_node._experiments.report import Cell, ExperimentOptions, Report
from dkde_node._simulator.drawing import by_cycle
from dkde_node._simulator.scenario import Faults, Scenario
from dkde_node._simulator.simulation import Cycle, Simulation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RATES = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
_CYCLES = 10
_LEAST_NODES = math.ceil((1 - max(_RATES)) ** -_CYCLES)
_MEASURED_NODES = 100


def failures(options: ExperimentOptions) -> Report:
    if options.nodes and options.nodes < _LEAST_NODES:
        raise InputError(
            f"for any node to outlast the crashes, --nodes must be {_LEAST_NODES} or more"
        )
    count = options.runs or 1
    base = Scenario(
        options.nodes or 400, _CYCLES, options.random_seed, measured_nodes=_MEASURED_NODES
    )
    scenarios = {rate: replace(base, faults=Faults(crash=rate)) for rate in _RATES}
    progress = Progress(options, len(_RATES) * count * _CYCLES)
    curves: dict[float, list[float]] = {}
    rows: list[dict[str, Cell]] = []
    for rate, scenario in scenarios.items():
        runs = [_run(on_five_gaussians(scenario, n, columns=1), progress) for n in range(count)]
        by_cycles = zip(*(cycles for cycles, _ in runs), strict=True)
        curves[rate] = [mean(c.kl_mean for c in same) for same in by_cycles]
        rows.append(
            {
                "crashes_per_cycle": f"{rate:.0%}",
                "survivors": round(mean(cycles[-1].nodes for cycles, _ in runs)),
                "kl_mean": curves[rate][-1],
                "kl_median": mean(cycles[-1].kl_median for cycles, _ in runs),
                "kl_survivors_rows": mean(pooled for _, pooled in runs),
            }
        )
    return Report(
        f"Five Gaussians in 1-D: KL from the estimate of all rows, after {_CYCLES} cycles",
        parameters_of(base) | {"rows_per_node": 1, "runs": count},
        rows,
        partial(_draw, curves),
        [
            f"Mean KL is {curves[0][-1]:.1e} without crashes, {curves[0.05][-1]:.1e} at 5% a cycle "
            f"and {curves[0.3][-1]:.1e} at 30%. The paper calls the result acceptable up to 30%.",
            "kl_survivors_rows is what a collector would get from the surviving nodes' own rows.",
        ],
    )


def _run(simulation: Simulation, progress: Progress) -> tuple[list[Cycle], float | None]:
    """The cycles, and the KL of the survivors' own rows."""
    cycles = []
    for _ in range(_CYCLES):
        cycles.append(simulation.measured_step())
        progress.tick()
    left = simulation.surviving_rows()
    kl = simulation.reference.kl(Kernels.at_rows(left.values)) if len(left) else None
    return cycles, kl


def _draw(curves: dict[float, list[float]], figure: Figure) -> None:
    axes = figure.subplots()
    for rate, curve in reversed(curves.items()):
        axes.semilogy(range(1, _CYCLES + 1), curve, ".-", label=f"{rate:.0%}")
    axes.set_ylabel("mean KL from the estimate of all rows")
    axes.legend(title="crashes a cycle")
    by_cycle(axes)
