"""A run as text: a table for people, and JSON for programs."""

import json
from dataclasses import asdict

from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Cycle, Outcome

_TITLES = "cycle,nodes,KL mean,KL variance,KL worst,bytes,per node,converged,nodes counted"


def heading(scenario: Scenario, outcome: Outcome) -> str:
    rows, settings = outcome.reference.rows, scenario.protocol
    return (
        f"{scenario.nodes:,} nodes, {len(rows):,} rows in {rows.columns}-D, "
        f"L = {settings.sent_kernels}, M = {settings.stored_kernels}, {settings.merge_cost} "
        f"merging, topology {scenario.topology}, seed {scenario.random_seed}"
    )


def as_table(scenario: Scenario, outcome: Outcome) -> str:
    lines = [_TITLES.split(","), *map(_cells, outcome.cycles)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.rjust, line, widths)) for line in lines]
    return "\n".join([heading(scenario, outcome), "", *table, "", _verdict(outcome.cycles)])


def as_json(scenario: Scenario, outcome: Outcome) -> str:
    document = {
        "nodes": scenario.nodes,
        "rows": len(outcome.reference.rows),
        "random_seed": scenario.random_seed,
        "bandwidth": outcome.reference.bandwidth.tolist(),
        "cycles": [asdict(cycle) for cycle in outcome.cycles],
    }
    return json.dumps(document, indent=2)


def _cells(cycle: Cycle) -> list[str]:
    divergences = cycle.kl_mean, cycle.kl_var, cycle.kl_max
    return [
        str(cycle.cycle),
        str(cycle.nodes),
        *("-" if kl is None else f"{kl:.2e}" for kl in divergences),
        f"{cycle.bytes:,}",
        f"{cycle.bytes_per_node:,.0f}",
        f"{cycle.converged:.0%}",
        f"{cycle.counted_least} to {cycle.counted_most}" if cycle.counted_most else "-",
    ]


def _verdict(cycles: list[Cycle]) -> str:
    unmixed = max((cycle.cycle for cycle in cycles if cycle.converged < 1), default=0)
    if unmixed == cycles[-1].cycle:
        return f"Not every node has converged by cycle {unmixed}."
    return f"Every live node reports converged from cycle {unmixed + 1} on."
