"""A run as text: a table for people, and JSON for programs."""

import json
from dataclasses import asdict

from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Cycle, Outcome

_TITLES = "cycle,nodes,KL mean,KL variance,KL worst,bytes,per node,converged,nodes counted"
_COMPARED = "mixing,bytes a node,KL mean,KL worst,converged"

Runs = list[tuple[Scenario, Outcome]]


def heading(scenario: Scenario, outcome: Outcome) -> str:
    rows, settings = outcome.reference.rows, scenario.protocol
    least, most = settings.least_sent_kernels, settings.sent_kernels
    sent = most if least == most else f"{least} to {most}"
    return (
        f"{scenario.nodes:,} nodes, {len(rows):,} rows in {rows.columns}-D, "
        f"L = {sent}, M = {settings.stored_kernels}, {settings.merge_cost} "
        f"merging, topology {scenario.topology}, seed {scenario.random_seed}"
        + ("" if scenario.mixing == "gossip" else f", mixing {scenario.mixing}")
    )


def as_table(runs: Runs) -> str:
    """Several runs are followed by their comparison."""
    parts = []
    for scenario, outcome in runs:
        table = _table([_TITLES.split(","), *map(_cells, outcome.cycles)])
        parts += [heading(scenario, outcome), table, _verdict(outcome.cycles)]
    if len(runs) > 1:
        parts.append(_table([_COMPARED.split(","), *(_totals(*run) for run in runs)]))
    return "\n\n".join(parts)


def as_json(runs: Runs) -> str:
    """Several runs are given by their way of mixing."""
    documents = {scenario.mixing: _document(scenario, outcome) for scenario, outcome in runs}
    return json.dumps(documents if len(runs) > 1 else documents.popitem()[1], indent=2)


def _table(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def _totals(scenario: Scenario, outcome: Outcome) -> list[str]:
    last = outcome.cycles[-1]
    return [
        scenario.mixing,
        f"{sum(cycle.bytes_per_node for cycle in outcome.cycles):,.0f}",
        *("-" if kl is None else f"{kl:.2e}" for kl in (last.kl_mean, last.kl_max)),
        f"{last.converged:.0%}",
    ]


def _document(scenario: Scenario, outcome: Outcome) -> dict[str, object]:
    return {
        "nodes": scenario.nodes,
        "rows": len(outcome.reference.rows),
        "random_seed": scenario.random_seed,
        "mixing": scenario.mixing,
        "bandwidth": outcome.reference.bandwidth.tolist(),
        "cycles": [asdict(cycle) for cycle in outcome.cycles],
    }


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
