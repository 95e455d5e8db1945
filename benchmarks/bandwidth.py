"""The automatic bandwidth after gossip, beside scipy and KDEpy on the pooled rows."""

from pathlib import Path

import numpy as np
from scipy.stats import gmean

from benchmarks.data_folder import data_folder
from benchmarks.measuring import Row, seconds, speed_row
from dkde_node._density.bandwidth import choose_bandwidth
from tests.support import bandwidth_trials as trials
from tests.support import marron_wand
from tests.support.gossiped import gossiped

SEEDS = range(20)
SCIPY = "scipy gaussian_kde"


def run() -> list[Row]:
    rows = _squared_errors() + _speeds()
    if folder := data_folder():
        return rows + _likelihoods(folder) + _decisions(folder)
    return rows


def _squared_errors() -> list[Row]:
    errors = trials.squared_errors(SEEDS)
    names = list(marron_wand.COMPONENTS)

    def row(work, peer, rule, over_densities, target):
        ratios = errors["auto"] / errors[rule]
        by_density = gmean(ratios)
        figures = ", ".join(f"{a} {b:.2f}" for a, b in zip(names, by_density, strict=True))
        worst = f"{(ratios > 1.2).mean():.1%} of draws over 1.2×, the worst {ratios.max():.2f}×"
        ratio = float(over_densities(by_density))
        return Row(f"Marron-Wand squared error, {work}", peer, ratio, target, worst, figures, True)

    return [
        row("geometric mean", "KDEpy improved Sheather-Jones", "isj", gmean, 1),
        row("worst density", "Scott's rule", "scott", max, 1.2),
        row("geometric mean", "the best bandwidth, knowing the truth", "best", gmean, None),
    ]


def _speeds() -> list[Row]:
    from KDEpy.bw_selection import improved_sheather_jones

    rows = np.random.default_rng(0).normal(size=(trials.SAMPLES, 16))
    peers_s = seconds(lambda: improved_sheather_jones(rows[:, :1]))

    def row(columns):
        kernels = gossiped(rows[:, :columns], nodes=2)[0]
        ours_s = seconds(lambda: choose_bandwidth(kernels, len(rows)))
        work = f"Choose H, {len(kernels)} kernels, {columns}-D"
        return speed_row(work, "KDEpy improved Sheather-Jones, 1-D", ours_s, peers_s, None, "")

    return [row(columns) for columns in (1, 4, 16)]


def _likelihoods(folder: Path) -> list[Row]:
    rows = []
    for name in trials.HELD_OUT:
        ours, peers = trials.held_out_likelihoods(folder, name)
        figures = f"mean log density {ours:.3f} against {peers:.3f}"
        rows.append(
            Row(f"Held-out likelihood, {name}", SCIPY, np.exp(ours - peers), 1, "", figures)
        )
    return rows


def _decisions(folder: Path) -> list[Row]:
    auc, peers_auc = trials.thyroid_aucs(folder)
    wrong, peers_wrong = trials.ripley_errors(folder)
    aucs, wrongs = f"{auc:.4f} against {peers_auc:.4f}", f"{wrong:.1%} against {peers_wrong:.1%}"
    return [
        Row("Thyroid anomalies, ROC AUC", SCIPY, auc / peers_auc, figures=aucs),
        Row("Ripley's classes, wrong labels", SCIPY, wrong / peers_wrong, None, "", wrongs, True),
    ]
