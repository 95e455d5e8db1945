"""`sparse-1d`, `sparse-2d` and `sparse-6d`: how close each estimate comes to a known density."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dkde_node._density.kernels.evaluation import Evaluator
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._experiments import sparse_truths as truths
from dkde_node._experiments.report import Cell, ExperimentOptions, Report
from dkde_node._experiments.sparse_figures import draw_densities
from dkde_node._experiments.sparse_methods import (
    CHOSEN,
    EM,
    PARZEN,
    PREDECESSOR,
    SPARSE,
    Setup,
    chosen_from_data,
)

_TEST_DRAWS = 10_000
_SLOW_METHODS = (PREDECESSOR, CHOSEN)  # these take part in every fourth run
_SLOW_EVERY = 4

_Slides = dict[str, tuple[float, float | None, float]]  # L1, KL and kernels of each method


@dataclass(frozen=True)
class _Problem:
    title: str
    truth: truths.Truth
    rows: int
    runs: int
    setup: Setup  # the slides give no widths; these come from pilot runs on other draws
    slides: _Slides


def one_column(options: ExperimentOptions) -> Report:
    slides: _Slides = {
        PARZEN: (2.011e-2, 8.090e-2, 100),
        EM: (2.511e-2, 12.074e-2, 5),
        PREDECESSOR: (2.010e-2, 8.657e-2, 5.2),
        SPARSE: (1.945e-2, 8.308e-2, 4.6),
    }
    title, setup = "A Gaussian and a Laplacian in one column", Setup(0.55, 1.1, 5, 5)
    return _run(_Problem(title, truths.ONE_COLUMN, 100, 1000, setup, slides), options)


def two_columns(options: ExperimentOptions) -> Report:
    slides: _Slides = {
        PARZEN: (3.620e-3, 3.422e-2, 500),
        EM: (3.675e-3, 3.392e-2, 8),
        PREDECESSOR: (3.610e-3, 3.664e-2, 13.2),
        SPARSE: (3.236e-3, 3.474e-2, 7.9),
    }
    title, setup = "Five Gaussians in two columns", Setup(0.5, 1.0, 8, 8)
    return _run(_Problem(title, truths.TWO_COLUMNS, 500, 100, setup, slides), options)


def six_columns(options: ExperimentOptions) -> Report:
    slides: _Slides = {
        PARZEN: (3.5195e-5, None, 600),
        EM: (1.7428e-5, None, 8),
        PREDECESSOR: (3.1134e-5, None, 9.4),
        SPARSE: (2.7823e-5, None, 8.4),
    }
    title, setup = "Three Gaussians in six columns", Setup(0.65, 1.2, 10, 8)
    return _run(_Problem(title, truths.SIX_COLUMNS, 600, 100, setup, slides), options)


def _run(problem: _Problem, options: ExperimentOptions) -> Report:
    runs = options.runs or problem.runs
    methods = problem.setup.methods() | {CHOSEN: chosen_from_data}
    scores: dict[str, list[tuple[float, float, int]]] = {name: [] for name in methods}
    shown: dict[str, Kernels] = {}
    for run in range(runs):
        rng = np.random.default_rng([options.random_seed, run])
        rows, points = problem.truth.draw(rng, problem.rows), problem.truth.draw(rng, _TEST_DRAWS)
        log_truth = problem.truth.logpdf(points)
        for name, fit in methods.items():
            if name not in _SLOW_METHODS or run % _SLOW_EVERY == 0:
                model = fit(rows)
                shown.setdefault(name, model)
                scores[name].append(_score(model, points, log_truth))
        options.progress((run + 1) / runs)

    table = [_row(name, np.array(scores[name]), problem) for name in methods]
    l1, _, kernels = np.mean(scores[SPARSE], axis=0).tolist()
    l1_chosen, _, kernels_chosen = np.mean(scores[CHOSEN], axis=0).tolist()
    theirs = problem.slides[SPARSE][0]
    return Report(
        problem.title,
        {"rows": problem.rows, "runs": runs, **problem.setup.parameters()},
        table,
        partial(draw_densities, problem.title, problem.truth, shown, table),
        [
            f"D-optimal: L1 is {l1 / theirs - 1:+.1%} from the slides, with {kernels:.1f} kernels.",
            f"With widths and size chosen from the data: {l1_chosen / theirs - 1:+.1%}, "
            f"with {kernels_chosen:.1f} kernels.",
            f"L1 is the mean of |truth − estimate| over {_TEST_DRAWS:,} draws from the truth.",
        ],
        {"l1": l1, "kernels": kernels, "l1_chosen": l1_chosen, "kernels_chosen": kernels_chosen},
    )


def _score(model: Kernels, points: Floats, log_truth: Floats) -> tuple[float, float, int]:
    """L1, KL and kernels."""
    log_model = Evaluator(model).logpdf(points)
    l1 = np.abs(np.exp(log_truth) - np.exp(log_model)).mean()
    return float(l1), float((log_truth - log_model).mean()), len(model)


def _row(name: str, scores: Floats, problem: _Problem) -> dict[str, Cell]:
    l1, kl, kernels = scores.mean(axis=0).tolist()
    slides_l1, slides_kl, slides_kernels = problem.slides.get(name, (None, None, None))
    return {
        "method": name,
        "runs": len(scores),
        "l1": l1,
        "l1_sd": float(scores[:, 0].std(ddof=1)) if len(scores) > 1 else None,
        "slides_l1": slides_l1,
        "kl": kl,
        "slides_kl": slides_kl,
        "kernels": kernels,
        "slides_kernels": slides_kernels,
    }
