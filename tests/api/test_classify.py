import numpy as np
import pytest

from dkde_node._errors import LimitError, NoDataError
from dkde_node._model.definition import Column
from tests.support.answering import Asker, asker, gossiped_models, model_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROWS = np.random.default_rng(0).normal(size=(400, 2)) + np.repeat([0, 2], [300, 100])[:, None]
TWO = asker(ROWS, labels=["low"] * 300 + ["high"] * 100)


@pytest.mark.parametrize(("priors", "weights"), [("counts", [100, 300]), ("equal", [1, 1])])
def test_posteriors_follow_bayes_rule(priors, weights):
    answer = TWO.post("/classify", {"points": [[1, 1]], "priors": priors})
    heights = [TWO.get("/pdf", at="1,1", label=label)["pdf"][0] for label in answer["classes"]]
    joint = np.multiply(heights, weights)
    assert answer["classes"] == ["high", "low"]
    assert answer["posteriors"][0] == pytest.approx(joint / joint.sum())


def test_given_values_count_as_evidence():
    whole = TWO.post("/classify", {"points": [[1, 2.5]]})
    partly = TWO.post("/classify", {"points": [1]}, **{"given.b": 2.5})
    assert partly["posteriors"] == whole["posteriors"]


def test_sparse_classes_still_tell_the_centres_apart():
    answer = TWO.post("/classify", {"points": [[0, 0], [2.5, 2.5]]}, kernels=2)
    assert answer["labels"] == ["low", "high"]


def test_a_class_of_one_row_wins_near_that_row():
    lone = asker([*ROWS[:300, 0], 8], labels=["many"] * 300 + ["one"])
    assert lone.post("/classify", {"points": [0, 7.5, 8]})["labels"] == ["many", "one", "one"]


def test_a_bad_or_out_of_bounds_row_has_no_class():
    bounded = asker([1, 2, 8, 9], [Column("x", lower=0)], labels=list("aabb"))
    answer = bounded.post("/classify", {"points": [None, -1, 1e300]})
    assert answer["labels"][:2] == [None, None]
    assert answer["posteriors"] == [None, None, [0.5, 0.5]]
    assert answer["tail"] == [None, 0, 0]


def test_a_stream_without_labels_says_so():
    with pytest.raises(NoDataError, match="labels"):
        asker([1, 2]).post("/classify", {"points": [1]})


def test_a_hundred_classes_are_told_apart_and_too_many_posteriors_refused():
    centres = np.repeat(np.arange(100), 15)
    rows = centres + np.random.default_rng(0).normal(0, 0.1, 1500)
    many = asker(rows, labels=[str(centre) for centre in centres])
    assert many.post("/classify", {"points": [3, 97]})["labels"] == ["3", "97"]
    assert many.get("")["kernels"] == 256
    with pytest.raises(LimitError, match="at most 20,000 points"):
        many.post("/classify", {"points": [0] * 20_001})


def test_every_node_classifies_ripleys_data(data_dir):
    train, test = (
        np.genfromtxt(data_dir / name, delimiter=",", skip_header=1)[:, -3:]
        for name in ("synth_tr.csv", "synth_te.csv")
    )
    parts = np.array_split(train[np.argsort(train[:, 2])], 5)
    models = [model_of(part[:, :2], labels=list(map(str, part[:, 2]))) for part in parts]
    for model in gossiped_models(models):
        labels = Asker(model).post("/classify", {"points": test[:, :2].tolist()})["labels"]
        wrong = np.mean(np.array(labels, dtype=float) != test[:, 2])
        print(f"Ripley: {wrong:.1%} wrong")
        assert wrong <= 0.10


def test_a_yes_or_no_column_gives_the_classes_observed_shares():
    rows = [0] * 1364 + [1] * 126 + [0] * 367 + [1] * 344
    answer = asker(rows, labels=["a"] * 1490 + ["b"] * 711).post("/classify", {"points": [0, 1]})
    assert np.array(answer["posteriors"])[:, 1] == pytest.approx([367 / 1731, 344 / 470], abs=0.01)
