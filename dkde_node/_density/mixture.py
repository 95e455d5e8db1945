"""The public face of a set of kernels: checked input, normalised weights, scipy's method names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from dkde_node._density import arguments
from dkde_node._density.bandwidth.adaptive import adapt
from dkde_node._density.bandwidth.choosing import choose_bandwidth
from dkde_node._density.columns.chain import Chain
from dkde_node._density.columns.folding import Range
from dkde_node._density.density import Density
from dkde_node._density.kernels.reduction import reduce_kernels
from dkde_node._density.kernels.sets import Floats, Kernels, MergeCost
from dkde_node._density.origin import Origin, summarised
from dkde_node._density.queries import intervals
from dkde_node._density.queries.moments import correlation_of
from dkde_node._density.queries.plain_kde import PlainKde
from dkde_node._density.queries.quantile_table import QuantileTable
from dkde_node._density.queries.smooth_cdf import SmoothCdf
from dkde_node._density.queries.support import support_at
from dkde_node._density.results import Explanation, Interval
from dkde_node._errors import InputError
from dkde_node._model.definition import BandwidthRule


class Mixture:
    """An immutable mixture of Gaussian kernels: f(x) = Σ wᵢ·N(x; meanᵢ, covarianceᵢ).

    `weights` is (k,), `means` is (k, d) and `covariances` is (k, d, d); for one column all three
    may be flat. `count` is the number of rows that the mixture stands for, by default the sum of
    the weights. A sample is a kernel of zero covariance, so a mixture made from samples has
    quantiles at once, and a density after `smooth`. Columns are numbered from 0.

    >>> data = Mixture.from_samples([4, 6, 8])
    >>> data.quantile([0.5]).tolist()
    [6.0]
    >>> data.smooth(1.0).pdf([6]).round(4).tolist()
    [0.169]
    """

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        count: float | None = None,
    ) -> None:
        kernels = arguments.kernels(weights, means, covariances)
        total = arguments.finite("count", kernels.weight if count is None else count)
        if total.ndim or total <= 0:
            raise InputError(f"`count` must be a positive number, not {count!r}")
        fractions = kernels.weights / kernels.weight
        size = max(float(total), 1 / float(fractions @ fractions))
        self._hold(kernels, Origin(float(total), size))

    @classmethod
    def from_samples(
        cls,
        samples: ArrayLike,
        max_kernels: int = 256,
        *,
        weights: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        cost: MergeCost = "balanced",
    ) -> Mixture:
        """At most `max_kernels` kernels with the samples' exact weight, mean and covariance.

        A count says how many rows a sample stands for. A weight only makes one row matter more.

        >>> Mixture.from_samples([0, 100], weights=[9, 1]).cdf([50]).tolist()
        [0.9]
        """
        rows = arguments.table("samples", samples)
        is_weighed = weights is not None or counts is not None
        weighing = arguments.masses(weights, counts, len(rows)) if is_weighed else None
        limit = arguments.whole("max_kernels", max_kernels, 1)
        return cls._of(*summarised(rows, weighing, limit, arguments.cost(cost)))

    @property
    def weights(self) -> Floats:
        """(k,), summing to 1."""
        return self._kernels.weights

    @property
    def means(self) -> Floats:
        """(k, d)."""
        return self._kernels.means

    @property
    def covariances(self) -> Floats:
        """(k, d, d)."""
        return self._kernels.covariances

    @property
    def count(self) -> float:
        """The total weight of the rows that the mixture stands for."""
        return self._origin.count

    @property
    def mean(self) -> Floats:
        """μ = Σ wᵢ·meanᵢ, of shape (d,)."""
        return self._kernels.moments()[0]

    @property
    def covariance(self) -> Floats:
        """Σ wᵢ·(covarianceᵢ + (meanᵢ − μ)(meanᵢ − μ)ᵀ), of shape (d, d).

        >>> Mixture.from_samples(1.7e12 + np.arange(10)).covariance.round(9).tolist()
        [[8.25]]
        """
        return self._kernels.moments()[1]

    @property
    def correlation(self) -> Floats:
        """Pearson's, of shape (d, d); NaN in the row and the column of a constant."""
        return correlation_of(self.covariance)

    @property
    def support(self) -> float | None:
        """After `conditional` on smoothed samples, about how many rows it rests on; else None."""
        return self._origin.support

    def __len__(self) -> int:
        return len(self._kernels)

    def __repr__(self) -> str:
        return f"<Mixture: kernels={len(self)}, columns={self._columns}, count={self.count:g}>"

    def reduce(self, max_kernels: int, cost: MergeCost = "balanced") -> Mixture:
        """Merge the cheapest pairs, keeping weight, mean and covariance. Takes O(k²·d) time.

        With δ between two means, "closest" costs ‖δ‖ and "balanced" w₁w₂/(w₁+w₂)·‖δ‖⁶.

        >>> Mixture.from_samples([0, 2]).reduce(1).covariances.tolist()
        [[[1.0]]]
        """
        limit = arguments.whole("max_kernels", max_kernels, 1)
        origin = self._origin if limit >= len(self) else replace(self._origin, margins=())
        return self._of(reduce_kernels(self._kernels, limit, arguments.cost(cost)), origin)

    def smooth(self, bandwidth: BandwidthRule | ArrayLike = "auto") -> Mixture:
        """Add a matrix H to every covariance, which makes a kernel density estimate.

        Give H itself, standard deviations (one per column, or one for all), or a rule: "auto" (a
        plug-in rule), "scott" or "silverman". The rules depend on `count`. With "adaptive" each
        kernel gets an H of its own, and a few light, wide kernels are added.

        >>> Mixture.from_samples([[0, 0]]).smooth([1, 2]).covariances.tolist()
        [[[1.0, 0.0], [0.0, 4.0]]]
        """
        origin, adapted = self._origin, None
        if not isinstance(bandwidth, str):
            matrix = arguments.bandwidth(bandwidth, self._columns)
        elif bandwidth in get_args(BandwidthRule):
            rule: BandwidthRule = bandwidth  # type: ignore[assignment]
            common = choose_bandwidth(self._kernels, origin.size, rule)
            matrix = common.matrix
            if rule == "adaptive":
                adapted = adapt(self._kernels, origin.size, common, self._kde.columns)
        else:
            raise InputError(
                f"unknown rule {bandwidth!r}; choose auto, adaptive, scott or silverman"
            )
        kernels = adapted.kernels if adapted else self._kernels.widened(matrix)
        return self._of(kernels, origin.smoothed(matrix, adapted))

    def logpdf(self, points: ArrayLike) -> Floats:
        """log f at each row, finite however far it is; NaN for a row that is not finite.

        Takes O(k·d²) time a row.

        >>> Mixture([1], [0], [1]).logpdf([50]).round(3).tolist()
        [-1250.919]
        """
        return self._density.logpdf(arguments.points(points, self._columns))

    def pdf(self, points: ArrayLike) -> Floats:
        """f at each row."""
        return np.exp(self.logpdf(points))

    def tail(self, points: ArrayLike) -> Floats:
        """P(f(X) < f(x)) at each row x: small means unusual. It is the same each time.

        X is a fresh row like the data if the mixture was smoothed, and else a draw from f.

        >>> Mixture([1], [0], [1]).tail([0, 1.96]).round(2).tolist()
        [1.0, 0.05]
        """
        logs = self.logpdf(points)  # first, since it refuses kernels that have no density
        return self._kde.tail.score(logs)

    def explain(self, points: ArrayLike) -> Explanation:
        """Each row's `tail`, and the column without which that row is least unusual.

        >>> Mixture([1], [[0, 0, 0]], [np.eye(3)]).explain([0.5, 7, -1]).culprits.tolist()
        [1]
        """
        tails = self.tail(points)
        rows = np.where(np.isnan(tails)[:, None], np.nan, arguments.points(points, self._columns))
        culprits, without = self._kde.subsets.reasons(rows)
        names = np.array([*range(self._columns), None])
        return Explanation(tails, names[culprits], dict(enumerate(without.T)))

    @overload
    def cdf(
        self, values: ArrayLike, column: int | None = None, *, interval: None = None
    ) -> Floats: ...
    @overload
    def cdf(self, values: ArrayLike, column: int | None = None, *, interval: float) -> Interval: ...
    def cdf(
        self, values: ArrayLike, column: int | None = None, *, interval: float | None = None
    ) -> Floats | Interval:
        """P(X ≤ x) = Σ wᵢ·Φ((x − meanᵢ)/σᵢ) in one column, in the shape of `values`.

        Straight from samples, kernels end at the exact extremes, and a lone row of continuous data
        is a short ramp, so that `quantile` is the exact inverse.

        >>> Mixture([1], [0], [4]).cdf([0, 2]).round(4).tolist()
        [0.5, 0.8413]
        """
        places = arguments.numbers("values", values)
        shares = self._distribution(column).cdf(places.ravel()).reshape(places.shape)
        if interval is None:
            return shares
        index, level = self._index(column or 0), self._confidence(interval)
        return _around(shares, intervals.cdf_interval(self._kde, index, places.ravel(), level))

    @overload
    def quantile(
        self, q: ArrayLike, column: int | None = None, *, interval: None = None
    ) -> Floats: ...
    @overload
    def quantile(self, q: ArrayLike, column: int | None = None, *, interval: float) -> Interval: ...
    def quantile(
        self, q: ArrayLike, column: int | None = None, *, interval: float | None = None
    ) -> Floats | Interval:
        """The least x with cdf(x) ≥ q in one column, in the shape of `q`. It is always finite.

        `interval=0.95` gives an `Interval`, here as in `cdf` and `probability`.

        >>> Mixture.from_samples([12] * 6 + [9000] * 4).quantile([0, 0.5, 1]).tolist()
        [12.0, 12.0, 9000.0]
        """
        levels = arguments.numbers("q", q)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise InputError("`q` must lie from 0 to 1; the 99th percentile is 0.99")
        values = self._distribution(column).quantile(levels.ravel()).reshape(levels.shape)
        if interval is None:
            return values
        index, level = self._index(column or 0), self._confidence(interval)
        return _around(values, intervals.quantile_interval(self._kde, index, levels.ravel(), level))

    @overload
    def probability(
        self,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        *,
        interval: None = None,
    ) -> float: ...
    @overload
    def probability(
        self, lower: ArrayLike | None = None, upper: ArrayLike | None = None, *, interval: float
    ) -> Interval: ...
    def probability(
        self,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        *,
        interval: float | None = None,
    ) -> float | Interval:
        """P(lower ≤ X ≤ upper), with one bound per column; None or infinity leaves a side open.

        >>> round(Mixture([1], [[0, 0]], [np.eye(2)]).probability(lower=[0, 0]), 6)
        0.25
        """
        low = arguments.side("lower", lower, self._columns, -np.inf)
        high = arguments.side("upper", upper, self._columns, np.inf)
        if (low > high).any():
            raise InputError("`lower` is above `upper`; swap them")
        kde, smooth = self._kde, self._origin.extremes is None
        chance = kde.box(low, high, smooth)
        if interval is None:
            return chance
        share = chance
        if self._origin.bandwidth is not None:
            share = self._of(kde.data, Origin(1, 1)).probability(low, high)
        ends = intervals.box_interval(kde, low, high, share, self._confidence(interval))
        return Interval(*map(float, _around(np.array(chance), ends)))

    def marginal(self, columns: int | Sequence[int]) -> Mixture:
        """The mixture of those columns, in that order, with the others integrated out.

        >>> Mixture.from_samples([[1, 2, 3]]).marginal([2, 0]).means.tolist()
        [[3.0, 1.0]]
        """
        keep = [self._index(column) for column in np.atleast_1d(columns).tolist()]
        if not keep or len(set(keep)) < len(keep):
            raise InputError("name one or more columns, each once")
        return self._of(self._kernels.marginal(keep), self._origin.marginal(keep))

    def conditional(self, given: Mapping[int, float]) -> Mixture:
        """The mixture of the other columns a, where the columns b have the given values v.

        A kernel gets the weight w·N(v; mean_b, C_bb), the mean mean_a + C_ab·C_bb⁻¹·(v − mean_b)
        and the covariance C_aa − C_ab·C_bb⁻¹·C_ba.

        >>> Mixture([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]]).conditional({1: 2}).means.tolist()
        [[1.0]]
        """
        if not isinstance(given, Mapping):
            raise InputError("`given` maps column numbers to values, as in {1: 3.5}")
        values = arguments.finite("given", list(given.values())).ravel().tolist()
        places = dict(zip(map(self._index, given), values, strict=False))
        if len(places) != len(values) or not 0 < len(places) < self._columns:
            raise InputError("give one value for each of some columns, and leave at least one free")
        self._require_density(list(places))
        kde, origin = self._kde, self._origin
        rows, support = origin.size if origin.support is None else origin.support, None
        if origin.bandwidth is not None and (
            origin.support is not None or not origin.is_conditional
        ):
            support = support_at(kde.data, origin.bandwidth, rows, kde.ranges, places)
        return self._of(
            kde.smoothed_at(places),
            Origin(self.count, origin.size, is_conditional=True, support=support),
        )

    def sample(self, n: int, seed: int | np.random.Generator | None = None) -> Floats:
        """(n, d) random rows.

        >>> Mixture([1], [[0, 0]], [np.eye(2)]).sample(5, seed=1).shape
        (5, 2)
        """
        rng, chain = np.random.default_rng(seed), Chain(self._kernels, [Range()] * self._columns)
        return chain.sample(arguments.whole("n", n, 0), rng, stepwise=False)

    @classmethod
    def _of(cls, kernels: Kernels, origin: Origin) -> Mixture:
        mixture = cls.__new__(cls)
        mixture._hold(kernels, origin)
        return mixture

    def _hold(self, kernels: Kernels, origin: Origin) -> None:
        arrays = kernels.weights / kernels.weight, kernels.means.copy(), kernels.covariances.copy()
        for array in arrays:
            array.flags.writeable = False
        self._kernels, self._origin, self._columns = Kernels(*arrays), origin, kernels.columns

    def __reduce__(self) -> tuple[object, ...]:
        """A copy is made afresh, so that it is read-only too and leaves the caches behind."""
        return self._of, (self._kernels, self._origin)

    @cached_property
    def _kde(self) -> PlainKde:
        return PlainKde(self._kernels, self._origin)

    def _confidence(self, interval: float) -> float:
        if self._origin.is_conditional and self.support is None:
            raise InputError(
                "the rows behind this condition are unknown, so it has no `interval`; "
                "smooth() the samples, and give all the values in one conditional()"
            )
        return arguments.confidence(interval)

    def _require_density(self, columns: list[int] | None = None) -> None:
        if not self._kde.is_definite(columns):
            raise InputError(
                "some kernels have no spread, as samples do, so there is no density yet; "
                "call smooth() first"
            )

    @cached_property
    def _density(self) -> Density:
        self._require_density()
        return self._kde.density

    def _index(self, column: int) -> int:
        if arguments.whole("column", column, -self._columns) >= self._columns:
            raise InputError(f"there is no column {column}; choose from 0 to {self._columns - 1}")
        return int(column) % self._columns

    def _distribution(self, column: int | None) -> QuantileTable | SmoothCdf:
        if column is None and self._columns > 1:
            raise InputError(f"the mixture has {self._columns} columns; say which with `column`")
        return self._kde.distribution(self._index(column or 0), self._origin.extremes is None)


def _around(answers: Floats, ends: intervals.Ends) -> Interval:
    sides = intervals.holding(ends, answers.ravel())
    return Interval(answers, *(side.reshape(answers.shape) for side in sides))
