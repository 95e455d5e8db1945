"""Algorithm 2: what smaller messages and stores cost in accuracy, under both merge rules."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from dkde_node._density.kernels.sets import MergeCost
from dkde_node._experiments.gossip.runs import Progress, mean, on_five_gaussians
from dkde_node._experiments.report import Cell, ExperimentOptions, Report
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Cycle

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAPS = ((8, 8), (8, 32), (16, 16), (16, 64), (32, 32), (32, 128), (64, 64), (64, 256), (128, 256))
_COSTS: tuple[MergeCost, ...] = ("balanced", "closest")
_CYCLES = 14
_ROWS_EACH = 20

_Results = dict[tuple[int, int, MergeCost], list[Cycle]]  # the last cycle of each run


def reduction(options: ExperimentOptions) -> Report:
    nodes, count = options.nodes or 50, options.runs or 1
    progress = Progress(options, len(_CAPS) * len(_COSTS) * count)
    results: _Results = {(*caps, cost): [] for caps in _CAPS for cost in _COSTS}
    for (sent, stored, cost), last_cycles in results.items():
        settings = ProtocolSettings(message_kernels=sent, stored_kernels=stored, merge_cost=cost)
        scenario = Scenario(nodes, _CYCLES, options.random_seed, settings)
        for run in range(count):
            simulation = on_five_gaussians(scenario, run, columns=2, rows_each=_ROWS_EACH)
            for _ in range(_CYCLES - 1):
                simulation.step()
            last_cycles.append(simulation.measured_step())
            progress.tick()

    kl = {key: mean(c.kl_mean for c in last_cycles) for key, last_cycles in results.items()}
    rows: list[dict[str, Cell]] = [
        {
            "L": sent,
            "M": stored,
            "bytes_per_node": round(
                mean(c.bytes_per_node for c in results[sent, stored, "balanced"])
            ),
            **{f"kl_{cost}": kl[sent, stored, cost] for cost in _COSTS},
        }
        for sent, stored in _CAPS
    ]
    wins = sum(kl[*caps, "balanced"] < kl[*caps, "closest"] for caps in _CAPS)
    return Report(
        "Five Gaussians in 2-D: mean KL from the pooled estimate, against L and M",
        {"nodes": nodes, "rows_per_node": _ROWS_EACH, "cycles": _CYCLES, "runs": count},
        rows,
        partial(_draw, results),
        [
            f"Mean KL goes from {kl[*_CAPS[0], 'balanced']:.1e} at L = {_CAPS[0][0]} to "
            f"{kl[*_CAPS[-1], 'balanced']:.1e} at L = {_CAPS[-1][0]}.",
            f"The balanced rule beats the paper's, closest, at {wins} of {len(_CAPS)} settings.",
        ],
    )


def _draw(results: _Results, figure: Figure) -> None:
    axes = figure.subplots()
    for cost, colour in zip(_COSTS, ("C0", "C1"), strict=True):
        for equal, style in ((True, "o--"), (False, "o-")):
            runs = [results[*caps, cost] for caps in _CAPS if (caps[0] == caps[1]) == equal]
            sizes = [mean(c.bytes_per_node for c in cycles) / 1000 for cycles in runs]
            errors = [mean(c.kl_mean for c in cycles) for cycles in runs]
            label = f"{cost}, {'M = L' if equal else 'M larger'}"
            axes.semilogy(sizes, errors, style, color=colour, label=label)
    for sent, stored in dict(_CAPS).items():
        size = mean(c.bytes_per_node for c in results[sent, stored, "balanced"]) / 1000
        axes.text(size, 1.01, f"L = {sent}", ha="center", transform=axes.get_xaxis_transform())
    axes.set(xlabel="kB sent by a node in a cycle", ylabel=f"mean KL after {_CYCLES} cycles")
    axes.grid(alpha=0.3)
    axes.legend()
