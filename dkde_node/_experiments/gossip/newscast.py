"""Figure 3: the kernel estimate beside Newscast EM, on data that is not a Gaussian mixture.

All are measured against the true density. Plain EM on the pooled rows, from the same starts and run
to its end, tells what EM's error owes to gossip and to the few steps that gossip had time for. That
is cheap, so it is also repeated on many draws of the data: one draw does not rank the methods.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dkde_node._density.bandwidth import choose_bandwidth
from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.sparse.em import em_step
from dkde_node._experiments.gossip.runs import Progress, mean
from dkde_node._experiments.report import Cell, ExperimentOptions, Report
from dkde_node._simulator.data import Dataset
from dkde_node._simulator.drawing import by_cycle
from dkde_node._simulator.newscast_em import NewscastEM
from dkde_node._simulator.scenario import Scenario
from dkde_node._simulator.simulation import Simulation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WEIGHTS, _CENTRES, _SCALE = np.array([0.3, 0.4, 0.3]), np.array([-4.0, 0.0, 4.0]), 0.6
_KERNELS = "kernel estimate"
_STARTS = {"EM, good start": (-4.0, 0.0, 4.0), "EM, bad start": (-5.0, -3.0, 2.0)}
_LEAST_VARIANCE = 1e-3
_CYCLES_PER_STEP = 6
_STEPS = 6
_KERNEL_CYCLES = 12
_POOLED_STEPS = 300
_POOLED_DRAWS = 50
_X = np.linspace(-14, 14, 1401)
_TRUTH = np.exp(-np.abs(_X[:, None] - _CENTRES) / _SCALE) @ _WEIGHTS / (2 * _SCALE)


@dataclass
class _Result:
    kl: dict[int, float]  # the mean over the nodes, by cycle
    logpdf: Floats  # of one node at the end
    bytes_per_node: float  # in all


def newscast_em(options: ExperimentOptions) -> Report:
    nodes, count = options.nodes or 200, options.runs or 1
    progress = Progress(options, count * (_KERNEL_CYCLES + len(_STARTS) * _STEPS) + 1)
    results: dict[str, list[_Result]] = {name: [] for name in (_KERNELS, *_STARTS)}
    for seed in range(options.random_seed, options.random_seed + count):
        rows = _rows(nodes, seed)
        results[_KERNELS].append(_by_kernels(rows, seed, progress))
        for name, centres in _STARTS.items():
            results[name].append(_by_em(rows, centres, seed, progress))
    pooled = [_pooled(_rows(nodes, options.random_seed + n)) for n in range(_POOLED_DRAWS)]
    progress.tick()

    final = {name: mean(r.kl[max(r.kl)] for r in runs) for name, runs in results.items()}
    table: list[dict[str, Cell]] = [
        {
            "method": name,
            "kl_cycle_6": mean(run.kl[6] for run in runs),
            "cycles": max(runs[0].kl),
            "kl_at_end": final[name],
            "bytes_per_node": round(mean(run.bytes_per_node for run in runs)),
            "kl_pooled": mean(draw[name] for draw in pooled[:count]),
            "kl_pooled_all_draws": mean(draw[name] for draw in pooled),
        }
        for name, runs in results.items()
    ]
    return Report(
        "Three two-sided exponentials: mean KL from the true density to each node's estimate",
        {
            "nodes": nodes,
            "rows_per_node": 1,
            "centres": str(_CENTRES.tolist()),
            "weights": str(_WEIGHTS.tolist()),
            "scale": _SCALE,
            "starts": " and ".join(str(list(centres)) for centres in _STARTS.values()),
            "cycles_per_em_step": _CYCLES_PER_STEP,
            "pooled_em_steps": _POOLED_STEPS,
            "pooled_draws": _POOLED_DRAWS,
            "runs": count,
        },
        table,
        partial(_draw, {name: runs[0] for name, runs in results.items()}),
        [
            f"{name}: gossip ends at {final[name] / final[_KERNELS]:.2f} times the kernel "
            "estimate's KL. Pooled and run to its end, it is behind the kernel estimate in "
            f"{sum(draw[name] > draw[_KERNELS] for draw in pooled)} of {_POOLED_DRAWS} draws."
            for name in _STARTS
        ]
        + ["The paper has the kernel estimate ahead of both, and the bad start far behind."],
    )


def _rows(count: int, seed: int) -> Dataset:
    rng = np.random.default_rng([seed, count])
    return Dataset.of(rng.laplace(rng.choice(_CENTRES, count, p=_WEIGHTS), _SCALE))


def _start(centres: tuple[float, ...]) -> Kernels:
    return Kernels(np.full(3, 1 / 3), np.array(centres)[:, None], np.ones((3, 1, 1)))


def _pooled(rows: Dataset) -> dict[str, float]:
    kernels = Kernels.at_rows(rows.values).scaled(1 / len(rows))
    models = {_KERNELS: kernels.widened(choose_bandwidth(kernels, len(rows)).matrix)}
    for name, centres in _STARTS.items():
        models[name] = _start(centres)
        for _ in range(_POOLED_STEPS):
            models[name] = em_step(models[name], rows.values, np.array([[_LEAST_VARIANCE]]))
    return {name: _kl(_on_grid(model)) for name, model in models.items()}


def _by_kernels(rows: Dataset, seed: int, progress: Progress) -> _Result:
    simulation = Simulation(Scenario(len(rows), _KERNEL_CYCLES, seed), rows.dealt(len(rows)))
    reference, kl = simulation.reference, {}
    for cycle in range(1, _KERNEL_CYCLES + 1):
        simulation.step()
        held = [reference.smoothed(k).logpdf(_X[:, None]) for k in simulation.held_kernels()]
        kl[cycle] = mean(map(_kl, held))
        progress.tick()
    return _Result(kl, held[0], simulation.network.bytes_sent / len(rows))


def _by_em(rows: Dataset, centres: tuple[float, ...], seed: int, progress: Progress) -> _Result:
    model = _start(centres)
    cluster = NewscastEM(rows.dealt(len(rows)), model, _CYCLES_PER_STEP, _LEAST_VARIANCE, seed)
    kl = {0: _kl(_on_grid(model))}
    for step in range(1, _STEPS + 1):
        cluster.step()
        kl[step * _CYCLES_PER_STEP] = mean(_kl(_on_grid(held)) for held in cluster.models)
        progress.tick()
    sent = cluster.network.bytes_sent / len(rows)
    return _Result(kl, _on_grid(cluster.models[0]), sent)


def _on_grid(model: Kernels) -> Floats:
    return Evaluator(model).logpdf(_X[:, None])


def _kl(logpdf: Floats) -> float:
    return float(np.trapezoid(_TRUTH * (np.log(_TRUTH) - logpdf), _X))


def _draw(results: dict[str, _Result], figure: Figure) -> None:
    density, divergence = figure.subplots(1, 2)
    density.fill_between(_X, _TRUTH, color="0.85", label="true density")
    for name, result in results.items():
        density.plot(_X, np.exp(result.logpdf), label=name)
        divergence.semilogy(list(result.kl), list(result.kl.values()), ".-", label=name)
    density.set(xlabel="x", ylabel="density on one node, at the end", xlim=(-8, 8))
    density.legend(loc="upper right")
    divergence.set_ylabel("mean KL from the true density")
    divergence.legend()
    by_cycle(divergence)
