"""Plots of a run, on a matplotlib figure that the caller has made."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dkde_node._simulator.simulation import Cycle

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def draw_runs(figure: Figure, runs: dict[str, list[Cycle]]) -> None:
    """A row for each run, under its title, all on the same scales."""
    figure.set_figheight(figure.get_figheight() * len(runs))
    rows = figure.subplots(len(runs), 2, sharey="col", squeeze=False)
    for (title, cycles), (divergence, traffic) in zip(runs.items(), rows, strict=True):
        divergence.set_title(title, loc="left").set_in_layout(False)
        traffic.set_title(" ")  # keeps the room for the title, which spans both
        draw_divergence(divergence, cycles)
        traffic.bar([c.cycle for c in cycles], [c.bytes_per_node / 1000 for c in cycles])
        traffic.set_ylabel("kB sent by a node in the cycle")
        by_cycle(traffic)


def draw_divergence(axes: Axes, cycles: list[Cycle]) -> None:
    for label, values, style in (
        ("worst node", [c.kl_max for c in cycles], ":"),
        ("mean", [c.kl_mean for c in cycles], ".-"),
        ("variance", [c.kl_var for c in cycles], "--"),
    ):
        axes.plot([c.cycle for c in cycles], np.array(values, dtype=float), style, label=label)
    if any(c.kl_mean for c in cycles):
        axes.set_yscale("log", nonpositive="mask")
    axes.set_ylabel("KL from the pooled estimate")
    axes.legend()
    by_cycle(axes)


def by_cycle(axes: Axes) -> None:
    axes.set_xlabel("cycle")
    axes.locator_params(axis="x", integer=True)
    axes.grid(alpha=0.3)
