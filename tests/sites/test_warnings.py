"""An answer that a site's atoms have moved says so, and one that they have not does not."""

import numpy as np
import pytest

from dkde_node._api.answers.subject import QueriedStream
from tests.sites.test_releasing import Site
from tests.support.answering import Asker


def asker_of(rows, labels=None):
    site = Site()
    site.push(rows, labels)
    shared = site.stream.shared
    return Asker(QueriedStream("s", shared.definition, shared.summaries)), shared.definition.names


def warnings_of(answer):
    return " | ".join(answer.get("warnings", ()))


@pytest.mark.parametrize("seed", range(3))
def test_a_share_at_a_repeated_value_is_right_or_warns(seed):
    rng = np.random.default_rng(seed)
    ages, heights = rng.integers(12, 19, 1500), rng.normal(1.7, 0.1, 1500).round(1)
    rows = np.column_stack([ages, heights, rng.normal(size=(1500, 2))])
    (asker, names), misses = asker_of(rows), 0
    for at, name in enumerate(names[:2]):
        for value in np.unique(rows[:, at]).tolist():
            upper = [value if other == at else None for other in range(4)]
            share = asker.get("/cdf", column=name, at=value)
            box = asker.post("/probability", {"upper": upper})
            for answer, found in (share, share["cdf"][0]), (box, box["probability"]):
                if abs(found - (rows[:, at] <= value).mean()) > 0.02:
                    misses += 1
                    assert "ask between two of them" in warnings_of(answer)
    assert misses


def test_a_small_group_warns_as_it_does_when_it_is_asked_for_alone():
    rows = np.random.default_rng(0).lognormal(size=3040)
    asker, _ = asker_of(rows, ["common"] * 3000 + ["rare"] * 40)
    assert "is coarse" in warnings_of(asker.get("/quantiles", q=0.5, label="rare"))
    for path, where in ("/quantiles", {"q": 0.5}), ("/cdf", {"at": 1}):
        assert "1 group(s) or step(s)" in warnings_of(asker.get(path, by="label", **where))
        assert warnings_of(asker.get(path, by="label", label="common", **where)) == ""


def test_a_far_quantile_warns_and_the_others_of_many_rows_are_close():
    rows = np.random.default_rng(0).lognormal(size=3000)
    asker, _ = asker_of(rows)
    answer = asker.get("/quantiles", q="0.5,0.95")
    assert answer["values"] == pytest.approx(np.quantile(rows, [0.5, 0.95]), rel=0.02)
    assert warnings_of(answer) == ""
    assert "only an estimate" in warnings_of(asker.get("/quantiles", q=0.999))
