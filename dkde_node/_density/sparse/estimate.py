"""One density from checked input: choose what was left open, then fit.

Choices are made by least-squares cross-validation. The loss of an estimate f at a held-out row x
is ∫f² − 2f(x), whose mean is the integrated squared error up to a constant. Likelihood would be
simpler, but one outlier decides it.
"""

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._density.sparse.fitting import Plan, fit
from dkde_node._density.sparse.ladder import RUNG, Ladder
from dkde_node._density.sparse.model import Model
from dkde_node._density.sparse.regression import bells
from dkde_node._density.sparse.sample import Sample
from dkde_node._density.sparse.settings import SparseSettings
from dkde_node._density.sparse.validation import (
    MOST_OBSERVATIONS,
    PATIENCE,
    Folds,
    simplest_good_plan,
)

_PARZEN_OBSERVATIONS = 1500  # bounds the work, however many rows there are


def estimate(sample: Sample, settings: SparseSettings) -> Model:
    distinct = sample.distinct()
    plans = settings.plans(_width_pairs(distinct, settings))
    if len(distinct) < 2 or len(plans) == len(plans[0]) == 1:
        return fit(distinct, plans[0][-1])
    folds = Folds(distinct, MOST_OBSERVATIONS)

    def losses(plan: Plan) -> Floats:
        parts = zip(folds.models(plan), folds.held_out, strict=True)
        in_heights = np.concatenate([_losses(model, held.rows) for model, held in parts])
        return in_heights * _height(plan.widths, plan.target_widths)

    weights = np.concatenate([held.weights for held in folds.held_out])
    return fit(distinct, simplest_good_plan(plans, losses, weights))


def _width_pairs(distinct: Sample, settings: SparseSettings) -> list[tuple[Floats, Floats]]:
    widths, target = settings.widths, settings.target_widths
    if target is None:
        ladder = Ladder.of(distinct) if widths is None else Ladder.through(widths, distinct)
        target = _choose_target_widths(distinct, ladder)
    if widths is not None:
        return [(widths, target)]
    return [(rung, target) for rung in Ladder.through(target, distinct).above(target)]


def _choose_target_widths(distinct: Sample, ladder: Ladder) -> Floats:
    """The Parzen widths with the least leave-one-out loss.

    The walk goes from wide to narrow and ends after the first clear minimum, since those at
    narrower widths are mostly noise.
    """
    sample, total = distinct.observations(_PARZEN_OBSERVATIONS)
    if len(distinct) < 2:
        return ladder.at(1)
    rate = -1 / (np.count_nonzero(ladder.shape) + 4)
    factors = 2 * len(sample) ** rate / RUNG ** np.arange(80)
    losses: list[float] = []
    for factor in factors:
        widths = ladder.at(factor)
        losses.append(_parzen_loss(sample, widths) * _height(widths, ladder.at(1)))
        if len(losses) - np.argmin(losses) > PATIENCE:
            break
    return ladder.at(factors[np.argmin(losses)] * (total / len(sample)) ** rate)


def _parzen_loss(sample: Sample, widths: Floats) -> float:
    """In units of the height of one kernel."""
    rows = (sample.rows - np.median(sample.rows, axis=0)) / (widths * np.sqrt(2))
    fractions = sample.weights / sample.weights.sum()
    overlaps = bells(rows, rows)
    square = fractions @ overlaps @ fractions / 2 ** (len(widths) / 2)
    np.fill_diagonal(overlaps, 0)
    held_out = np.square(overlaps, out=overlaps) @ fractions / np.maximum(1 - fractions, 1e-15)
    return float(square - 2 * fractions @ held_out)


def _losses(model: Model, rows: Floats) -> Floats:
    """In units of the height of one kernel."""
    origin, widths = model.centres[0], model.widths
    centres = (model.centres - origin) / widths
    overlaps = bells(centres / np.sqrt(2), centres / np.sqrt(2)) / 2 ** (len(widths) / 2)
    values = model.weights @ bells(centres, (rows - origin) / widths)
    return np.asarray(model.weights @ overlaps @ model.weights - 2 * values)


def _height(widths: Floats, unit: Floats) -> float:
    """Of a kernel, in heights of one whose widths are `unit`. Its square stays finite."""
    return float(np.exp(np.clip(np.log(unit / widths).sum(), -300, 300)))
