"""Kernel weights: the least ½βᵀBβ − vᵀβ with β ≥ 0 and Σβ = 1, where B = AᵀA and v = Aᵀy.

Multiplicative nonnegative quadratic programming (MNQP) soon shows which weights are heading for
zero, but needs many thousands of steps to settle the rest when kernels overlap. So a short run of
it is finished by solving for the surviving weights directly.
"""

import numpy as np

from dkde_node._density.kernels.sets import Floats

_STEPS = 20
_NEGLIGIBLE_WEIGHT = 1e-4
_RIDGE = 1e-13  # of each diagonal entry; keeps B invertible when two kernels nearly coincide


def weigh(columns: Floats, target: Floats) -> Floats:
    """One weight a column, summing to 1. Those too small to matter are exactly 0."""
    gram, pull = columns.T @ columns, columns.T @ target
    gram[np.diag_indices_from(gram)] *= 1 + _RIDGE
    # A constant added to v changes nothing while Σβ = 1, and the best β has v − Bβ level where it
    # is positive. So a column this far behind the leader gets no weight, however far it is.
    pull = np.maximum(pull - pull.max(), -2 * gram.max()) + gram.max()
    weights = _finish(gram, pull, multiplicative_steps(gram, pull, _STEPS))
    weights[weights < _NEGLIGIBLE_WEIGHT] = 0
    return weights / float(weights.sum())


def multiplicative_steps(gram: Floats, pull: Floats, steps: int) -> Floats:
    """MNQP from equal weights. Every step keeps them positive and lowers the objective."""
    weights = np.full(len(pull), 1 / len(pull))
    for _ in range(steps):
        pushed = gram @ weights
        ratios = weights / pushed
        level = (1 - ratios @ pull) / ratios.sum()
        growth = (pull + level) / pushed - 1
        # The bare update can turn a weight negative, and one clipped to 0 never recovers. A
        # shorter step in the same direction keeps a tenth of each weight, and the sum.
        weights *= 1 + growth * (0.9 / max(0.9, -growth.min()))
    return np.asarray(weights / weights.sum())


def _finish(gram: Floats, pull: Floats, start: Floats) -> Floats:
    """Active-set steps from `start`, until no weight can move to advantage."""
    free = start > 0.01 * start.max()
    weights = np.where(free, start, 0) / start[free].sum()
    for _ in range(10 * len(pull)):  # only rounding can make it cycle, and then at the optimum
        best = np.zeros(len(pull))
        best[free] = _best_with_unit_sum(gram[free][:, free], pull[free])
        negative = np.flatnonzero(best < 0)
        if len(negative):
            room = weights[negative] / (weights[negative] - best[negative])
            weights = np.maximum(weights + room.min() * (best - weights), 0)
            free[negative[room.argmin()]] = False
            continue
        weights = best
        slopes = gram @ weights - pull
        gains = np.where(free, 0, weights @ slopes - slopes)
        if gains.max() <= 1e-12 * gram.max():
            break
        free[gains.argmax()] = True
    return np.asarray(weights)


def _best_with_unit_sum(gram: Floats, pull: Floats) -> Floats:
    size, scale = len(pull), gram.max()
    bordered = np.ones((size + 1, size + 1))
    bordered[:size, :size], bordered[size, size] = gram / scale, 0
    return np.asarray(np.linalg.solve(bordered, np.append(pull / scale, 1))[:size], dtype=float)
