"""The tail score: the chance that a fresh row lands where the density is lower than at a point.

Draws from the smoothed density spread wider than the data, and would make every score too large.
The rows themselves sit on their own kernels, and would make it too small. So rows are drawn from
the unsmoothed kernels, and each is scored by the density with that one row left out.
"""

from __future__ import annotations

import numpy as np

from dkde_node._density.bandwidth.adaptive import Adapted
from dkde_node._density.columns.chain import Chain, Indices
from dkde_node._density.columns.folding import narrowed
from dkde_node._density.density import Density
from dkde_node._density.kernels.cholesky import roots
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Floats, Kernels

FEWEST_ROWS = 30  # fewer say too little about their own spread, so the density speaks for them
_FEWEST_DRAWS, _MOST_DRAWS = 4096, 16_384
_WORK = 400_000_000  # for the draws, in the units of `Density.cost`
_KNOTS = 1024
_SLOPE_KERNELS = 256  # which bounds the time for the slopes
_DIGITS = 7  # log densities that agree to this many decimals count as equal
_TIE = 10.0**-_DIGITS
_DECAY = 8.0  # below the lowest draw, the score falls as this power of the gap in log density
# Of `_trailing`. `python -m benchmarks.tail_constants` fits the two, and compares them with these.
_LEAN, _SWELL = 0.7, 0.4
_MOST_LEAN, _BLUR = 1.2, 1.5
# Of `_optimism`: the part of the density that a component shapes, and the shape of its tail.
_COMPONENT_SAY, _FREEDOM, _LEAST_LEFT = 0.75, 4, 0.2


class Tail:
    """A rising map from the log density to the tail score."""

    def __init__(self, log_densities: Floats, weights: Floats) -> None:
        rounded = np.maximum(log_densities, -1e300).round(_DIGITS)
        levels, which = np.unique(rounded, return_inverse=True)
        reached = np.cumsum(np.bincount(which, weights))
        kept = np.unique(np.geomspace(1, len(levels), _KNOTS).round().astype(int) - 1)
        self._top = levels[-1]
        self._positions = self._position(levels[kept] - _TIE)
        self._lowest = levels[0] - _TIE
        self._log_tails = np.log(reached[kept] / reached[-1])

    @classmethod
    def of_density(cls, density: Density) -> Tail:
        """For draws from the density itself."""
        places = density.even_places(_draws(density))
        levels = density.kernel_logpdf(places) + density.log_jacobian(places)
        return cls(levels, np.ones(len(places)))

    @classmethod
    def of_data(
        cls, density: Density, data: Kernels, size: float, bandwidth: Floats | Adapted | None
    ) -> Tail:
        """For fresh rows like the `size` that the unsmoothed `data` stands for.

        With a `bandwidth`, the density is `data` smoothed by it. Without, it is a model with too
        few kernels to remember any one row.
        """
        if size < FEWEST_ROWS:
            return cls.of_density(density)
        data = data.scaled(1 / data.weight)
        rows = data.weights * size
        added = bandwidth.bandwidths if isinstance(bandwidth, Adapted) else bandwidth
        owners, whites, weights = _rows_like(data, rows, density, added)
        places = Chain(narrowed(data, density.ranges), density.ranges).draw(owners, whites, False)
        levels = density.kernel_logpdf(places)
        if added is not None:
            own = density.chain.log_terms(places, owners)
            others = levels + np.log(np.maximum(-np.expm1(np.minimum(own - levels, 0)), 1e-14))
            single = rows[owners] < 1.5
            others[single] = density.chain.logpdf(places[single], without=owners[single])
            own += _log_shrinkage(data, np.maximum(rows, 1.5), added, owners, whites)
            levels = np.logaddexp(others, np.where(single, -np.inf, own))
        if isinstance(bandwidth, Adapted):
            levels -= _optimism(data, bandwidth.homes, owners, whites)
        return cls(levels + density.log_jacobian(places), weights)

    def score(self, log_densities: Floats) -> Floats:
        """0 only where the density is 0; NaN stays NaN."""
        logs = np.interp(self._position(log_densities), self._positions, self._log_tails)
        gaps = np.maximum(self._lowest - log_densities, 0)
        tails = np.exp(np.maximum(logs - _DECAY * np.log1p(gaps / _DECAY), -700))
        return np.where(np.isneginf(log_densities), 0, tails)

    def _position(self, log_densities: Floats) -> Floats:
        """Compressed, so that one wild row does not flatten the scores of all that is nearer."""
        return np.asarray(np.arcsinh(log_densities - self._top))


def _draws(density: Density) -> int:
    return min(max(_WORK // density.cost, _FEWEST_DRAWS), _MOST_DRAWS)


def _rows_like(
    data: Kernels, rows: Floats, density: Density, bandwidth: Floats | None
) -> tuple[Indices, Floats, Floats]:
    """Made-up rows: each one's kernel, its whitened offset and its weight.

    Light kernels, which hold the tails, get more than their share.
    """
    shares = np.sqrt(data.weights)
    counts = np.ceil(_draws(density) * shares / shares.sum()).astype(int)
    counts[~data.covariances.any(axis=(1, 2))] = 1
    counts[rows < 1.5] = np.minimum(counts[rows < 1.5], 4)
    order = np.lexsort(data.means.T)  # the same estimate gives the same rows, in any order
    owners = np.repeat(order, counts[order])
    rng = np.random.default_rng(0)
    whites = rng.standard_normal((len(owners), data.columns))
    # Of m rows, none is over √(m − 1) of their own standard deviations from their mean.
    freedom = np.maximum(np.round(rows[owners]) - 1, 1)
    spanned = np.arange(data.columns) < freedom[:, None]
    spare = np.maximum(freedom - data.columns, 0)
    lengths = (whites**2 * spanned).sum(axis=1) + spare * _chi_ratio(spare, rng)
    whites *= np.sqrt(freedom / lengths)[:, None] * spanned
    if data.columns > 2:
        whites = _trailing(whites, _slopes(data, density, bandwidth)[owners], spare / rows[owners])
    return owners, whites, (data.weights / counts)[owners]


def _trailing(whites: Floats, slopes: Floats, merged: Floats) -> Floats:
    """Real rows trail downhill from their kernel, where Gaussian draws spill into its neighbours.

    That shows from three columns up, where kernels are wide beside the bandwidth. So each offset
    is made log-normal, with the same mean and variance, and as skew as the density is steep there.
    `_LEAN` sets how skew, and `_SWELL` widens the whole a little.
    """
    columns = whites.shape[1]
    doubt = merged[:, None] * (1 - 4 / columns**2)
    leans = np.clip(_LEAN * slopes, -_MOST_LEAN, _MOST_LEAN) * doubt
    leans[np.abs(leans) < 1e-9] = 1e-9
    skewed = np.expm1(leans * whites - leans**2 / 2) / np.sqrt(np.expm1(leans**2)) * np.sign(leans)
    return np.asarray(skewed * np.sqrt(1 + _SWELL / columns * doubt))


def _slopes(data: Kernels, density: Density, bandwidth: Floats | None) -> Floats:
    """How far the log density falls in one standard deviation, along each axis of each kernel."""
    if bandwidth is not None:  # blurred, so that a kernel's neighbours show beside it
        blurred = Kernels(data.weights, data.means, _BLUR * (data.covariances + bandwidth))
        few = reduce_kernels(blurred, _SLOPE_KERNELS, columns=density.columns)
        density = Density(few, density.columns)
    steps = roots(data.covariances).transpose(0, 2, 1)
    ends = (data.means[:, None] + np.array([-steps, steps])).reshape(-1, data.columns)
    places = np.column_stack([span.fold(ends[:, at]) for at, span in enumerate(density.ranges)])
    behind, ahead = np.maximum(density.kernel_logpdf(places), -1e300).reshape(2, len(data), -1)
    return np.asarray((behind - ahead) / 2)


def _chi_ratio(freedom: Floats, rng: np.random.Generator) -> Floats:
    """χ²/freedom by Wilson and Hilferty, which takes one normal draw whatever the freedom."""
    variance = 2 / 9 / np.maximum(freedom, 1)
    return np.maximum(1 - variance + np.sqrt(variance) * rng.standard_normal(len(freedom)), 0) ** 3


def _log_shrinkage(
    data: Kernels, rows: Floats, bandwidth: Floats, owners: Indices, whites: Floats
) -> Floats:
    """How a smoothed kernel's log density at one of its rows changes when that row leaves it.

    With g = m/(m − 1) and the row at δ, the kernel's mean moves to a distance g·δ, and its
    covariance becomes g·C − g·δδᵀ/(m − 1), whose inverse Sherman and Morrison give.
    """
    growth = rows / (rows - 1)
    factors = roots(data.covariances)

    def whitened(covariances: Floats) -> tuple[Floats, Floats]:
        root = roots(covariances + bandwidth)
        diagonal = root.diagonal(axis1=1, axis2=2)
        maps = np.zeros(factors.shape)  # root⁻¹·factors, by forward substitution
        for at in range(data.columns):
            known = np.einsum("kj,kjl->kl", root[:, at, :at], maps[:, :at])
            maps[:, at] = (factors[:, at] - known) / diagonal[:, at, None]
        squares = sum((maps[owners, at] * whites).sum(axis=1) ** 2 for at in range(data.columns))
        return np.asarray(squares), np.log(diagonal).sum(axis=1)[owners]

    squares, log_width = whitened(data.covariances)
    grown_squares, grown_log_width = whitened(data.covariances * growth[:, None, None])
    g = growth[owners]
    left = np.maximum(1 - g * (g - 1) * grown_squares, 1e-12)
    after = -np.log(g) - grown_log_width - np.log(left) / 2 - g**2 * grown_squares / left / 2
    return np.asarray(after + log_width + squares / 2)


def _optimism(data: Kernels, homes: Kernels, owners: Indices, whites: Floats) -> Floats:
    """How much a row raises the log density at its own place, by its say in its component.

    Without a row at the squared distance q, a component of n rows keeps the part 1 − (q + 1)/n of
    its variance in that direction. With its halos it falls off about as Student's t does.
    """
    whiteners = np.linalg.inv(roots(homes.covariances))
    maps, centres = whiteners @ roots(data.covariances), whiteners @ homes.means[:, :, None]
    squares = sum(
        ((maps[owners, at] * whites).sum(axis=1) - centres[owners, at, 0]) ** 2
        for at in range(data.columns)
    )
    left = np.maximum(1 - (squares + 1) / homes.weights[owners], _LEAST_LEFT)
    farther = np.log((_FREEDOM + squares / left) / (_FREEDOM + squares))
    return np.asarray(_COMPONENT_SAY * ((_FREEDOM + data.columns) * farther + np.log(left)) / 2)
