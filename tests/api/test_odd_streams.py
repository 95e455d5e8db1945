"""Every query on streams of odd size, scale and kind gives a valid answer or a clear refusal."""

from contextlib import suppress

import numpy as np
import pytest
from scipy import stats

from dkde_node._errors import InputError
from dkde_node._model.definition import Column
from tests.support.answering import Asker, gossiped_models, model_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def odd_column(rng, name, count):
    scale = float(10.0 ** rng.choice([-60, -6, 0, 0, 0, 9, 80]))
    values = [
        rng.random(count),
        np.full(count, 0.5),
        rng.integers(1, 4, count) / 4,
        1 - 1e-11 * rng.random(count),
        np.append(1e-9 * (1 + rng.random(count - 1)), 1),
        np.linspace(0.1, 1, count),
    ][rng.integers(6)]
    kinds = [
        {},
        {},
        {"scale": "log"},
        {"lower": 0},
        {"lower": 0, "upper": scale},
        {"period": scale},
    ]
    return Column(name, **kinds[rng.integers(6)]), values * scale


def ask_everything(seed):
    rng = np.random.default_rng(seed)
    count, names = rng.choice([1, 2, 5, 40, 300]), "abcd"[: rng.choice([1, 1, 2, 2, 4])]
    columns, values = zip(*(odd_column(rng, name, count) for name in names), strict=True)
    rows = np.column_stack(values)
    weights = 10.0 ** rng.uniform(-15, 15, count) if rng.random() < 0.2 else None
    labels = rng.choice(["x", "y"], count).tolist()
    ask = Asker(model_of(rows, columns, labels, weights, 32), local=model_of(rows[:2], columns))
    options = [{}, {}, {"kernels": 2}, {"bandwidth": 1e-100}, {"bandwidth": 1e100}][rng.integers(5)]
    if len(names) > 1 and rng.random() < 0.3:
        options, rows = {**options, f"given.{names[-1]}": rows[0, -1]}, rows[:, :-1]
    points = {"points": [*rows[:3].tolist(), (rows[0] * 1e200 / rows[0].max()).tolist()]}

    assert ask.get("", **options)["count"] > 0
    assert sum(ask.get("/mixture", **options)["weights"]) == pytest.approx(1)
    assert min(ask.get("/grid", column="a", size=5, **options)["pdf"]) >= 0
    assert all(0 <= tail <= 1 for tail in ask.post("/score", points, **options)["tail"])
    assert sum(ask.post("/classify", points, **options)["posteriors"][0]) == pytest.approx(1)
    assert np.isfinite(ask.get("/draw", n=5, seed=0, **options)["samples"]).all()
    with suppress(InputError):  # the other side may have no density at the given value
        assert 0 <= ask.get("/drift", **options)["distance"] <= 1
    for smooth in ("false", "true"):
        asked = {"column": "a", "smooth": smooth, **options}
        quantiles = ask.get("/quantiles", q="0,0.3,0.5,1", **asked)["values"]
        assert quantiles == sorted(quantiles)
        assert 0 <= ask.get("/cdf", at=rows[0, 0], **asked)["cdf"][0] <= 1
        box = {"lower": rows[0].tolist()}
        assert 0 <= ask.post("/probability", box, smooth=smooth, **options)["probability"] <= 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(30))
def test_every_answer_is_valid(seed):
    ask_everything(seed)


# Kernels do not merge across 0, which leaves a ripple there. Taken for a plain column that is as
# wide as its period, the heading would be off by 0.18.
@pytest.mark.parametrize(("centre", "most_error"), [(180, 0.04), (0, 0.07)])
def test_a_heading_beside_other_columns_keeps_its_shape_across_zero(centre, most_error):
    columns = [Column("heading", period=360), Column("b"), Column("c")]
    rows = np.random.default_rng(1).normal(size=(8000, 3)) * [20, 1, 1] + [centre, 0, 0]
    node = Asker(gossiped_models([model_of(part, columns) for part in np.split(rows, 4)])[0])
    grid = node.get("/grid", column="heading", size=361)
    offsets = (np.array(grid["axes"][0]) - centre + 180) % 360 - 180
    truth = stats.norm(0, np.hypot(20, node.get("")["bandwidth"][0])).pdf(offsets)
    assert np.abs(grid["pdf"] - truth).sum() < most_error
