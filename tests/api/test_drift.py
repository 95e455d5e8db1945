import numpy as np
import pytest
from scipy import stats

from dkde_node._errors import ConflictError
from tests.support.answering import Asker, gossiped_models, model_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_the_shifted_node_and_column_rank_first():
    rows = np.random.default_rng(0).normal(size=(10, 300, 3)) * [1, 500, 0.01]
    rows[6, :, 2] += 0.01
    own = [model_of(part) for part in rows]
    pairs = zip(gossiped_models(own, cycles=6), own, strict=True)
    answers = [Asker(cluster, local=local).get("/drift") for cluster, local in pairs]
    distances = np.array([answer["distance"] for answer in answers])
    print(f"drift: {distances[6]:.2f} against at most {np.delete(distances, 6).max():.2f}")
    assert distances[6] > 1.5 * np.delete(distances, 6).max()
    by_column = answers[6]["by_column"]
    assert by_column["c"] > 3 * max(by_column["a"], by_column["b"])
    assert answers[6]["local_count"] == 300


def test_distances_from_the_baseline_are_hellingers_and_kolmogorovs():
    rng = np.random.default_rng(1)
    before, now = rng.normal(size=5000), rng.normal(1, 1, 5000)
    ask = Asker(model_of(now), baseline=model_of(before))
    answer = ask.get("/drift", against="baseline", bandwidth=0.5)
    assert answer["distance"] == pytest.approx(np.sqrt(1 - np.exp(-1 / 8 / 1.25)), abs=0.015)
    assert answer["by_column"]["a"] == pytest.approx(stats.ks_2samp(before, now)[0], abs=0.003)


def test_drift_runs_from_zero_for_the_same_rows_to_one_for_rows_apart():
    same = Asker(model_of([1, 1, 2])).get("/drift")
    apart = Asker(model_of([1, 1, 2]), local=model_of([900, 900])).get("/drift")
    assert (same["distance"], same["by_column"]) == (0, {"a": 0})
    assert (apart["distance"], apart["by_column"]) == (1, {"a": 1})


def test_a_baseline_of_other_columns_is_a_conflict():
    with pytest.raises(ConflictError, match="different columns"):
        Asker(model_of([1]), baseline=model_of([[1, 2]])).get("/drift", against="baseline")
