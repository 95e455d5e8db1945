"""Choose the widths and the size from the data, by least-squares cross-validation.

The loss of an estimate f at a held-out row x is ∫f² − 2f(x), whose mean is the integrated squared
error up to a constant. Likelihood would be simpler, but one outlier decides it. Widths are tried
along a ladder that follows each column's spread, so that the columns' units do not matter.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dkde_node._density.kernels import Floats, Kernels
from dkde_node._density.sparse.fitting import Fitter, Method, Target
from dkde_node._density.sparse.regression import bells
from dkde_node._density.sparse.sample import Sample
from dkde_node._limits import MAX_SPARSE_KERNELS, MIN_SPARSE_WIDTH

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 26, 34, 48, 64, 90, MAX_SPARSE_KERNELS)

_FOLDS = 5
_PATIENCE = 3  # steps without a gain that end a walk over widths or sizes
_RUNG = 1.2  # the ratio of neighbouring widths
_MOST_RUNGS = 14
# These bound the work, however many rows there are.
_PARZEN_OBSERVATIONS = 1500
_FOLD_OBSERVATIONS = 10_000
_FOLD_SITES = 500


@dataclass(frozen=True, slots=True, eq=False)
class Ladder:
    """A family of widths for all columns, with one number to choose."""

    shape: Floats
    floors: Floats

    @classmethod
    def of(cls, sample: Sample, constant_widths: Floats | None = None) -> Ladder:
        """Widths in proportion to spread, but not so narrow as to show the steps of rounding.

        Nothing can be learnt about the width of a constant column. Unless it is given, it is a
        thousandth of the value.
        """
        spreads = sample.spreads()
        if constant_widths is None:
            constant_widths = 1e-3 * np.where(sample.rows[0] == 0, 1, np.abs(sample.rows[0]))
        floors = np.where(spreads > 0, np.minimum(sample.steps() / 2, spreads), constant_widths)
        return cls(spreads, np.maximum(floors, MIN_SPARSE_WIDTH))

    @classmethod
    def through(cls, widths: Floats, sample: Sample) -> Ladder:
        """Multiples of the given widths, with 1 at about the spread of the data."""
        spreads = sample.spreads()
        if not spreads.any():
            return cls(spreads, widths)
        reach = np.exp(
            np.log(spreads / widths, where=spreads > 0, out=spreads * 0).sum()
            / np.count_nonzero(spreads)
        )
        floors = np.where(spreads > 0, np.minimum(cls.of(sample).floors, widths), widths)
        return cls(np.where(spreads > 0, widths * reach, 0), floors)

    def at(self, factor: float) -> Floats:
        return np.maximum(factor * self.shape, self.floors)

    def above(self, narrowest: Floats) -> list[Floats]:
        """From `narrowest` to three times that, or on to the data's spread, which few kernels need."""
        varying = self.shape > 0
        if not varying.any():
            return [narrowest]
        start = float((narrowest[varying] / self.shape[varying]).min())
        end = max(3 * start, 1.2)
        rungs = min(_MOST_RUNGS, round(np.log(end / start) / np.log(_RUNG)) + 1)
        return [np.maximum(self.at(f), narrowest) for f in np.geomspace(start, end, rungs)]


def choose_target_widths(distinct: Sample, ladder: Ladder) -> Floats:
    """The Parzen widths with the least leave-one-out loss.

    The walk goes from wide to narrow and ends after the first clear minimum, since those at
    narrower widths are mostly noise.
    """
    sample, total = distinct.observations(_PARZEN_OBSERVATIONS)
    if len(distinct) < 2:
        return ladder.at(1)
    rate = -1 / (np.count_nonzero(ladder.shape) + 4)
    factors = 2 * len(sample) ** rate / _RUNG ** np.arange(80)
    losses: list[float] = []
    for factor in factors:
        widths = ladder.at(factor)
        losses.append(_parzen_loss(sample, widths) * np.prod(ladder.at(1) / widths))
        if len(losses) - np.argmin(losses) > _PATIENCE:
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


@dataclass(frozen=True, slots=True, eq=False)
class _Trial:
    widths: Floats
    size: int
    losses: Floats  # one for each observation
    loss: float


def choose_widths_and_size(
    distinct: Sample,
    target_widths: Floats,
    candidates: Sequence[Floats],
    sizes: Sequence[int],
    method: Method,
) -> tuple[Floats, int]:
    """The smallest model whose loss is within one standard error of the best, row for row."""
    if len(distinct) < 2 or len(candidates) == len(sizes) == 1:
        return candidates[0], sizes[-1]
    folds = _Folds(distinct, target_widths)
    trials = [trial for widths in candidates for trial in folds.trials(widths, sizes, method)]
    best = min(trials, key=lambda trial: trial.loss)

    def is_close(trial: _Trial) -> bool:
        gap = trial.loss - best.loss
        return bool(
            gap <= SE * np.linalg.norm(folds.fractions * (trial.losses - best.losses - gap))
        )

    choice = min(filter(is_close, trials), key=lambda trial: (trial.size, trial.loss))
    return choice.widths, choice.size


SE = 1


class _Folds:
    def __init__(self, distinct: Sample, target_widths: Floats) -> None:
        sample, _ = distinct.observations(_FOLD_OBSERVATIONS)
        fold = np.arange(len(sample)) % _FOLDS
        self.fractions = sample.weights / sample.weights.sum()
        self._rows, self._unit = sample.rows, target_widths
        self._held_out = [fold == number for number in np.unique(fold)]
        self._targets = [
            Target.of(sample.where(~held).distinct(), target_widths, _FOLD_SITES)
            for held in self._held_out
        ]

    def trials(self, widths: Floats, sizes: Sequence[int], method: Method) -> Iterator[_Trial]:
        """Growing sizes at one width, for as long as they help."""
        fitters = [Fitter(target, widths, method) for target in self._targets]
        height = np.exp(np.clip(np.log(self._unit / widths).sum(), -300, 300))
        least, waited = np.inf, 0
        for size in sizes:
            losses = np.empty(len(self._rows))
            for fitter, held in zip(fitters, self._held_out, strict=True):
                losses[held] = height * _losses(fitter.fit(size), widths, self._rows[held])
            loss = float(self.fractions @ losses)
            yield _Trial(widths, size, losses, loss)
            least, waited = (loss, 0) if loss < least else (least, waited + 1)
            if waited == _PATIENCE:
                return


def _losses(model: Kernels, widths: Floats, rows: Floats) -> Floats:
    """In units of the height of one kernel."""
    centres = (model.means - model.means[0]) / widths
    overlaps = bells(centres / np.sqrt(2), centres / np.sqrt(2)) / 2 ** (len(widths) / 2)
    values = model.weights @ bells(centres, (rows - model.means[0]) / widths)
    return np.asarray(model.weights @ overlaps @ model.weights - 2 * values)
