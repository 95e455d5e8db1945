import numpy as np
import pytest
from scipy import stats

from dkde_node._api.answers.subject import QueriedStream
from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
from tests.support.answering import Asker, asker, gossiped_models, model_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRUTHS = {
    "normal": (lambda rng, n: rng.normal(size=(n, 1)), None),
    "heavy tails": (lambda rng, n: rng.standard_t(3, size=(n, 1)), None),
    "log scale": (lambda rng, n: rng.lognormal(size=(n, 1)), [Column("x", "log")]),
    "two modes": (lambda rng, n: rng.normal(size=(n, 2)) + 4 * rng.integers(0, 2, (n, 1)), None),
    "bounded": (lambda rng, n: rng.exponential(size=(n, 2)), [Column(c, lower=0) for c in "xy"]),
    "four columns": (lambda rng, n: rng.normal(size=(n, 4)), None),
}


def tails(ask, points, **parameters):
    return np.array(ask.post("/score", {"points": points.tolist()}, **parameters)["tail"])


def through_gossip(rows, nodes, columns=None):
    models = [model_of(rows[node::nodes], columns) for node in range(nodes)]
    return Asker(gossiped_models(models, cycles=8)[0])


@pytest.mark.parametrize("name", TRUTHS)
def test_one_fresh_row_in_a_hundred_scores_under_a_hundredth(name):
    (draw, columns), rng = TRUTHS[name], np.random.default_rng(11)
    scores = tails(through_gossip(draw(rng, 10_000), 4, columns), draw(rng, 20_000))
    print(f"{name}: {(scores < 0.01).mean():.2%} under 0.01")
    assert 0.005 < (scores < 0.01).mean() < 0.015
    assert 0.45 < (scores < 0.5).mean() < 0.55


@pytest.mark.parametrize("options", [{"bandwidth": 1}, {"bandwidth": 0.02}, {"kernels": 2}])
def test_the_score_stays_calibrated_whatever_the_smoothing(options):
    rows = np.random.default_rng(0).normal(size=30_000)
    assert 0.005 < (tails(asker(rows[:10_000]), rows[10_000:], **options) < 0.01).mean() < 0.015


def test_far_outliers_keep_their_order():
    scores = tails(asker(np.random.default_rng(0).normal(size=1000)), np.geomspace(4, 1e9, 30))
    assert (np.diff(scores) < 0).all()
    assert scores[-1] > 0


def test_the_same_estimate_gives_the_same_scores_in_any_order():
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    model = model_of(rows, bandwidth=0.3)
    summary, kernels = model.summaries[None], model.summaries[None].kernels
    backwards = Kernels(kernels.weights[::-1], kernels.means[::-1], kernels.covariances[::-1])
    other = Summary(backwards, summary.minimum, summary.maximum, summary.squared_weight)
    twin = Asker(QueriedStream("s", model.definition, {None: other}))
    assert tails(twin, rows[:50]) == pytest.approx(tails(Asker(model), rows[:50]), rel=1e-9)


def test_thyroid_anomalies_score_lowest(data_dir):
    table = np.loadtxt(data_dir / "odds_thyroid.csv", delimiter=",", skiprows=1)
    even, odd = table[::2], table[1::2]
    scores = tails(through_gossip(even[even[:, -1] == 0, :-1], 8), odd[:, :-1])
    normal, anomalous = scores[odd[:, -1] == 0], scores[odd[:, -1] == 1]
    area = stats.mannwhitneyu(normal, anomalous).statistic / len(normal) / len(anomalous)
    print(f"thyroid: ROC AUC {area:.4f}")
    assert area >= 0.98
