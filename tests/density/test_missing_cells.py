"""A mask, NaT and the NA of pandas mean what NaN means."""

import numpy as np
import pandas as pd
import pytest

from dkde_node import InputError, Mixture, sparse_kde
from dkde_node.sklearn import SparseBayesClassifier, SparseKernelDensity
from tests.support.missing_cells import WITH_A_GAP

gaps = pytest.mark.parametrize("cells", WITH_A_GAP.values(), ids=WITH_A_GAP)
ROWS = [[1.0], [2.0], [4.0]]


@gaps
def test_a_missing_sample_weight_or_count_is_refused(cells):
    for make in (
        lambda: Mixture.from_samples(cells),
        lambda: Mixture.from_samples(ROWS, weights=cells),
        lambda: Mixture.from_samples(ROWS, counts=cells),
        lambda: sparse_kde(cells),
    ):
        with pytest.raises(InputError, match="missing"):
            make()


@gaps
def test_a_missing_point_gets_nan(cells):
    density = Mixture.from_samples(ROWS).smooth(1.0)
    for answer in density.pdf(cells), density.tail(cells), density.cdf(cells):
        assert np.isnan(answer).ravel().tolist() == [False, False, True]


@gaps
def test_the_estimators_refuse_a_missing_cell(cells):
    table = cells.to_frame() if isinstance(cells, pd.Series) else np.ma.array(cells).reshape(3, 1)
    fitted = SparseKernelDensity(1, width=1, target_width=1).fit(ROWS)
    for call in (
        lambda: SparseKernelDensity().fit(table),
        lambda: fitted.score_samples(table),
        lambda: SparseKernelDensity().fit(ROWS, sample_weight=cells),
        lambda: SparseBayesClassifier().fit(ROWS, cells),
    ):
        with pytest.raises(ValueError, match=r"missing|NaN"):
            call()
