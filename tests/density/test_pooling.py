"""Many labels as one summary, against numpy on all their rows."""

import numpy as np
import pytest

from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._density.queries.kde import Kde
from dkde_node._density.queries.pooling import pooled
from dkde_node._model.definition import Column

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LEVELS = [0, 0.01, 0.5, 0.9, 0.99, 0.999, 1]
SHAPES = {
    "apart": lambda rng, at: 1.2**at * rng.lognormal(0, 0.5, 4000),
    "alike": lambda rng, at: rng.lognormal(3, 1, 4000),
    "timeouts": lambda rng, at: np.minimum(rng.lognormal(5 + at / 25, 1, 4000), 1000),
    "an outlier": lambda rng, at: np.append(rng.normal(20, 2, 4000), 20 if at else 1e90),
    "epoch times": lambda rng, at: 1.7e12 + rng.normal(at, 100, 4000),
}


def summaries_of(parts, columns):
    return Summaries.of(
        {
            f"/{at}": Summary.of_rows(columns, own[:, None], None, 256)
            for at, own in enumerate(parts)
        }
    )


@pytest.mark.parametrize("scale", ["linear", "log"])
@pytest.mark.parametrize("shape", SHAPES)
def test_moments_are_kept_and_quantiles_are_within_a_hundredth(shape, scale):
    rng, columns = np.random.default_rng(0), [Column("x", scale)]
    parts = [SHAPES[shape](rng, at) for at in range(25)]
    whole, rows = pooled(summaries_of(parts, columns), columns), np.concatenate(parts)
    assert (whole.count, whole.effective_size, len(whole.kernels)) == (len(rows), len(rows), 256)
    places, (mean, variance) = np.log(rows) if scale == "log" else rows, whole.kernels.moments()
    assert mean.item() == pytest.approx(places.mean(), rel=1e-12)
    assert variance.item() == pytest.approx(places.var(), rel=1e-4)
    found = Kde(whole, columns, "auto").table(0).quantile(LEVELS)
    assert found == pytest.approx(np.quantile(rows, LEVELS), rel=0.01)


def test_a_few_values_that_a_thousand_labels_share_stay_exact():
    parts, columns = np.random.default_rng(0).integers(0, 200, (1000, 30)) / 10, [Column("x")]
    whole, levels = pooled(summaries_of(parts, columns), columns), np.linspace(0, 1, 65)
    found = Kde(whole, columns, "auto").table(0).quantile(levels)
    assert found.tolist() == np.quantile(parts, levels, method="inverted_cdf").tolist()


def test_the_order_of_the_labels_changes_nothing():
    columns = [Column("x")]
    summaries = summaries_of(np.random.default_rng(0).lognormal(size=(9, 500)).round(2), columns)
    one, other = (pooled(s, columns).kernels for s in (summaries, summaries.taken(range(9)[::-1])))
    assert (one.means == other.means).all()
    assert (one.covariances == other.covariances).all()
