"""Five-fold cross-validation of plans, whatever the loss."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._density.sparse.fitting import FitTarget, Fitter, Plan
from dkde_node._density.sparse.model import Model
from dkde_node._density.sparse.sample import Sample

PATIENCE = 3  # steps without a gain that end a walk over widths or sizes
_FOLDS = 5
# These bound the work, however many rows there are.
MOST_OBSERVATIONS = 10_000
_MOST_SITES = {"d-optimal": 500, "loo": 150}


class Folds:
    """A sample cut in five. A lone observation is never held out, as nothing would be left."""

    def __init__(self, distinct: Sample, most_observations: int) -> None:
        sample, _ = distinct.observations(most_observations)
        fold = np.arange(len(sample)) % _FOLDS if len(sample) > 1 else np.array([-1])
        self.held_out = [sample.where(fold == number) for number in range(_FOLDS)]
        self._training = [sample.where(fold != number).distinct() for number in range(_FOLDS)]
        self._most_sites = most_observations // 10  # many classes share the memory
        self._last: Plan | None = None
        self._targets: list[FitTarget] = []
        self._fitters: list[Fitter] = []

    def models(self, plan: Plan) -> list[Model]:
        """One for each fold. The work is kept for the next plan, as far as its widths agree."""
        last, self._last = self._last, plan
        if last is None or last.target_widths is not plan.target_widths:
            sites = min(self._most_sites, _MOST_SITES[plan.method])
            self._targets = [
                FitTarget.of(part, plan.target_widths, sites) for part in self._training
            ]
            last = None
        if last is None or last.widths is not plan.widths:
            self._fitters = [Fitter(target, plan.widths, plan.method) for target in self._targets]
        return [fitter.fit(plan.size) for fitter in self._fitters]


@dataclass(frozen=True, slots=True, eq=False)
class _Trial:
    plan: Plan
    losses: Floats  # one for each observation
    loss: float


def simplest_good_plan(
    plans: Sequence[Sequence[Plan]], losses: Callable[[Plan], Floats], weights: Floats
) -> Plan:
    """The smallest whose loss is within one standard error of the best, row for row.

    `losses` gives a plan's loss at each held-out observation, and `weights` their weights.
    """
    fractions = weights / weights.sum()

    def while_they_help(growing: Sequence[Plan]) -> Iterator[_Trial]:
        least, waited = np.inf, 0
        for plan in growing:
            each = losses(plan)
            loss = float(fractions @ each)
            yield _Trial(plan, each, loss)
            least, waited = (loss, 0) if loss < least else (least, waited + 1)
            if waited == PATIENCE:
                return

    trials = [trial for growing in plans for trial in while_they_help(growing)]
    best = min(trials, key=lambda trial: trial.loss)

    def is_close(trial: _Trial) -> bool:
        gap = trial.loss - best.loss
        return bool(gap <= np.linalg.norm(fractions * (trial.losses - best.losses - gap)))

    close = list(filter(is_close, trials))
    if best.plan.method == "loo":  # its size is only a cap; it takes fewer of wider kernels
        return max(close, key=lambda trial: np.log(trial.plan.widths).sum()).plan
    return min(close, key=lambda trial: (trial.plan.size, trial.loss)).plan
