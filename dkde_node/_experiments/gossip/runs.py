"""Repeated runs of a scenario, each on fresh data, and the figures averaged over them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dkde_node._experiments.report import Cell, ExperimentOptions
from dkde_node._simulator.generated import five_gaussians
from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Simulation


@dataclass
class Progress:
    """Counts an experiment's steps for its progress bar."""

    options: ExperimentOptions
    steps: int
    done: int = 0

    def tick(self) -> None:
        self.done += 1
        self.options.progress(self.done / self.steps)


def on_five_gaussians(scenario: Scenario, run: int, columns: int, rows_each: int = 1) -> Simulation:
    """The same run as `dkde simulate` makes with the scenario's seed plus `run`."""
    seed = scenario.random_seed + run
    rows = five_gaussians(scenario.nodes * rows_each, columns, seed)
    return Simulation(
        replace(scenario, random_seed=seed), rows.dealt(scenario.nodes, "random", seed)
    )


def mean(values: Iterable[float | None]) -> float:
    """Of the runs that have a figure."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else float("nan")


def parameters_of(scenario: Scenario) -> dict[str, Cell]:
    return {
        "nodes": scenario.nodes,
        "cycles": scenario.cycles,
        "L": scenario.protocol.least_sent_kernels,
        "L_of_small_messages": scenario.protocol.sent_kernels,
        "M": scenario.protocol.stored_kernels,
        "merge_cost": scenario.protocol.merge_cost,
        "bandwidth": scenario.bandwidth,
    }
