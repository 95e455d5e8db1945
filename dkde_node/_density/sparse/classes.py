"""One sparse density for each class, and Bayes' rule over them.

The best densities do not make the best classifier: on a few distinct points they are spikes. So
what was left open is chosen for all classes together, by the cross-validated Brier score of the
posteriors. Shared widths also serve a class of one row, which has no spread of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._density.sparse.fitting import Plan, fit
from dkde_node._density.sparse.ladder import Ladder
from dkde_node._density.sparse.model import Model
from dkde_node._density.sparse.sample import Sample
from dkde_node._density.sparse.settings import SparseSettings
from dkde_node._density.sparse.validation import MOST_OBSERVATIONS, Folds, simplest_good_plan

_SPREADS = np.geomspace(1.6, 0.15, 9)  # the widths that are tried, in spreads within a class
_TARGET_SHARE = 0.8  # of the width
_STRETCHES = (1, 0.4, 0.63, 1.6)  # of one column's width
_MOST_STRETCHED = 8  # columns; with more, the search fits the noise of the folds


def estimate_classes(
    samples: Sequence[Sample], priors: Floats, settings: SparseSettings
) -> list[Model]:
    classes = [sample.distinct() for sample in samples]
    plan = _choose(classes, priors, settings)
    return [fit(distinct, plan) for distinct in classes]


def log_posteriors(models: Sequence[Model], priors: Floats, points: Floats) -> Floats:
    """(points, classes); finite however far a point is from every class."""
    scores = np.column_stack([model.logpdf(points) for model in models])
    scores = scores - scores.max(axis=1, keepdims=True) + np.log(priors)
    return np.asarray(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))


def _choose(classes: Sequence[Sample], priors: Floats, settings: SparseSettings) -> Plan:
    widths, target = settings.widths, settings.target_widths
    ladder = _ladder(classes)
    if target is None:
        pairs = _with_targets(map(ladder.at, _SPREADS) if widths is None else [widths])
    elif widths is None:
        pairs = [
            (rung, target) for rung in Ladder.through(target, Sample.union(classes)).above(target)
        ]
    else:
        pairs = [(widths, target)]
    plans = settings.plans(pairs)
    if len(classes) < 2 or len(plans) == len(plans[0]) == 1 or max(map(len, classes)) < 2:
        return plans[len(plans) // 2][-1]
    judge = _Judge(classes, priors)
    plan = judge.best(plans)
    if widths is None and target is None and 1 < len(plan.widths) <= _MOST_STRETCHED:
        # Spread overstates the width of a column along which a class has several clusters.
        for column in np.eye(len(plan.widths)):
            rungs = [np.maximum(plan.widths * by**column, ladder.floors) for by in _STRETCHES]
            plan = judge.best(replace(settings, size=plan.size).plans(_with_targets(rungs)))
    return plan


def _with_targets(rungs: Iterable[Floats]) -> list[tuple[Floats, Floats]]:
    return [(rung, _TARGET_SHARE * rung) for rung in rungs]


def _ladder(classes: Sequence[Sample]) -> Ladder:
    """By the spread within classes, so that a column which parts them is not smoothed the most."""
    whole = Ladder.of(Sample.union(classes))
    totals = [sample.weights.sum() for sample in classes]
    variances = np.average([sample.spreads() ** 2 for sample in classes], axis=0, weights=totals)
    return Ladder(np.where(variances > 0, np.sqrt(variances), whole.shape / 4), whole.floors)


class _Judge:
    """Scores plans on held-out rows, weighted so that each class counts as its prior says."""

    def __init__(self, classes: Sequence[Sample], priors: Floats) -> None:
        self._priors = priors
        self._folds = [Folds(own, max(500, MOST_OBSERVATIONS // len(classes))) for own in classes]
        by_fold = list(zip(*(own.held_out for own in self._folds), strict=True))
        self._held_out = [Sample.union(parts) for parts in by_fold]
        self._labels = np.concatenate(
            [np.full(len(part), label) for parts in by_fold for label, part in enumerate(parts)]
        )
        weights = Sample.union(self._held_out).weights
        totals = np.bincount(self._labels, weights)
        self._weights = weights * priors[self._labels] / totals[self._labels]

    def best(self, plans: Sequence[Sequence[Plan]]) -> Plan:
        return simplest_good_plan(plans, self._brier_scores, self._weights)

    def _brier_scores(self, plan: Plan) -> Floats:
        by_fold = zip(*(own.models(plan) for own in self._folds), strict=True)
        logs = [
            log_posteriors(models, self._priors, held.rows)
            for models, held in zip(by_fold, self._held_out, strict=True)
        ]
        misses = np.exp(np.concatenate(logs))
        misses[np.arange(len(misses)), self._labels] -= 1
        return np.asarray(np.square(misses).sum(axis=1))
