"""The sparse density and its Bayes classifier as scikit-learn estimators.

>>> classifier = SparseBayesClassifier(kernels=2).fit([[0], [1], [9], [10]], ["a", "a", "b", "b"])
>>> classifier.predict([[2], [1000]]).tolist()
['a', 'b']
"""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dkde_node import _limits as limits
from dkde_node._density import arguments
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.missing import as_array, gaps_in
from dkde_node._density.sparse.classes import estimate_classes, log_posteriors
from dkde_node._density.sparse.estimate import estimate
from dkde_node._density.sparse.fitting import Method
from dkde_node._density.sparse.model import Model
from dkde_node._density.sparse.sample import Sample
from dkde_node._density.sparse.settings import SparseSettings
from dkde_node._errors import InputError, LimitError

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "dkde_node.sklearn needs scikit-learn 1.6 or later: pip install 'dkde-node[sklearn]'"
    ) from error

__all__ = ["SparseBayesClassifier", "SparseKernelDensity"]


def _sample(rows: Floats, sample_weight: ArrayLike | None) -> Sample:
    if sample_weight is not None and not arguments.numbers("sample_weight", sample_weight).any():
        raise InputError("every sample weight is zero; give at least one row a positive weight")
    return Sample.checked(arguments.finite("X", rows), sample_weight)


def _whole(name: str, values: ArrayLike) -> ArrayLike:
    """scikit-learn refuses NaN, but would take the value behind a mask, or NaT as a number."""
    cells = as_array(values)
    if cells.ndim and gaps_in(cells).any():
        raise InputError(f"{name} holds a value that is missing, as NaN is; drop its row")
    return values


class _SparseEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        kernels: int | None = None,
        *,
        width: ArrayLike | None = None,
        target_width: ArrayLike | None = None,
        method: Method = "d-optimal",
    ) -> None:
        self.kernels = kernels
        self.width = width
        self.target_width = target_width
        self.method = method

    def _settings(self) -> SparseSettings:
        columns = self.n_features_in_
        if columns > limits.MAX_SPARSE_COLUMNS:
            raise LimitError(
                f"X has {columns} features, and the limit is {limits.MAX_SPARSE_COLUMNS}; "
                "reduce them first, for example with PCA"
            )
        return SparseSettings.checked(
            columns, self.kernels, self.width, self.target_width, self.method
        )

    def _points(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, _whole("X", X), dtype=np.float64, reset=False))


class SparseKernelDensity(DensityMixin, _SparseEstimator):  # type: ignore[misc]
    """A density of a few Gaussian kernels. The parameters are those of `dkde_node.sparse_kde`.

    Attributes:
        weights_: (kernels,), with sum 1.
        means_: (kernels, features); each is a row of the training data.
        width_: (features,), the standard deviations that all kernels share.
    """

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        rows = validate_data(self, _whole("X", X), dtype=np.float64)
        model = estimate(_sample(rows, sample_weight), self._settings())
        self.weights_, self.means_, self.width_ = model.weights, model.centres, model.widths
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density at each row."""
        points = self._points(X)
        return Model(self.weights_, self.means_, self.width_).logpdf(points)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The total log-likelihood, as `KernelDensity` gives it."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: object = None) -> Floats:
        """Draws from the density, as (n_samples, features)."""
        check_is_fitted(self)
        rng = check_random_state(random_state)
        picks = rng.choice(len(self.weights_), n_samples, p=self.weights_)
        return np.asarray(rng.normal(self.means_[picks], self.width_))


class SparseBayesClassifier(ClassifierMixin, _SparseEstimator):  # type: ignore[misc]
    """Bayes' rule over one sparse density for each class.

    The parameters are those of `dkde_node.sparse_kde`, with `kernels` counted for each class.
    Those left None are chosen for all classes together, by how well held-out rows are classified.
    `priors` is "counts", for each class's share of the sample weight, or "equal".

    Attributes:
        classes_: The labels that had any weight, sorted.
        class_prior_: (classes,), with sum 1.
        weights_: For each class, (kernels,) with sum 1.
        means_: For each class, (kernels, features).
        width_: (features,), the standard deviations that all kernels share.
    """

    def __init__(
        self,
        kernels: int | None = None,
        *,
        width: ArrayLike | None = None,
        target_width: ArrayLike | None = None,
        method: Method = "d-optimal",
        priors: Literal["counts", "equal"] = "counts",
    ) -> None:
        super().__init__(kernels, width=width, target_width=target_width, method=method)
        self.priors = priors

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        if not isinstance(self.priors, str) or self.priors not in ("counts", "equal"):
            raise InputError(f"`priors` is 'counts' or 'equal', not {self.priors!r}")
        rows, labels = validate_data(self, _whole("X", X), _whole("y", y), dtype=np.float64)
        check_classification_targets(labels)
        sample = _sample(rows, sample_weight)
        if sample_weight is not None:
            labels = labels[np.asarray(sample_weight, dtype=float) > 0]
        classes, places = np.unique(labels, return_inverse=True)
        if len(classes) > limits.MAX_LABELS:
            raise LimitError(
                f"y has {len(classes)} classes, and the limit is {limits.MAX_LABELS}; "
                "pool the rare ones"
            )
        samples = [sample.where(places == place) for place in range(len(classes))]
        equal = self.priors == "equal"
        totals = np.ones(len(classes)) if equal else np.bincount(places, sample.weights)
        priors = np.asarray(totals / totals.sum(), dtype=float)
        models = estimate_classes(samples, priors, self._settings())
        self.classes_, self.class_prior_, self.width_ = classes, priors, models[0].widths
        self.weights_ = [model.weights for model in models]
        self.means_ = [model.centres for model in models]
        return self

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The log posteriors, as (rows, classes)."""
        points = self._points(X)
        pairs = zip(self.weights_, self.means_, strict=True)
        models = [Model(weights, means, self.width_) for weights, means in pairs]
        return log_posteriors(models, self.class_prior_, points)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The posteriors, as (rows, classes)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest class of each row."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
