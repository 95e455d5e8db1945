"""The examples in the page of queries, against the density that its rows are drawn from."""

import json
import re

import pytest
from scipy import stats

from tests.support.guides import Guide
from tests.support.nodes import wait_for
from tests.support.tools import require

pytestmark = [pytest.mark.processes, pytest.mark.tools]

TEMP = stats.norm(22, 3)
BOTH = stats.multivariate_normal([22, 50], [[9, -27], [-27, 85]], seed=0)


def test_each_example_answers_as_the_page_says(tmp_path):
    require("curl")
    with Guide("queries.md", tmp_path) as guide:

        def answers(block):
            return [json.loads(text) for text in re.split("(?<=})(?={)", guide.run(block).stdout)]

        guide.shell("dkde serve &")
        wait_for(lambda: guide.node().get("/healthz"), 60)
        guide.run("dkde push")
        wait_for(lambda: guide.node().query(stream="climate", scope="cluster")["count"] > 4999)

        assert answers("given.temp")[0]["values"] == pytest.approx([41], abs=0.5)
        quantiles, cdf, box = answers("/cdf")
        assert quantiles["values"] == pytest.approx(TEMP.ppf([0.5, 0.99]), abs=0.5)
        assert cdf["cdf"] == pytest.approx([TEMP.cdf(25)], abs=0.02)
        warm_and_dry = BOTH.cdf([100, 40], lower_limit=[25, -100])
        assert box["probability"] == pytest.approx(warm_and_dry, abs=0.02)
        assert answers("/score")[0]["tail"] == pytest.approx([1, 0], abs=0.1)
        assert answers("/classify")[0]["labels"] == ["warm", "cool"]
        assert answers("/drift")[0]["distance"] < 0.01
        assert len(guide.run("/grid").stdout.splitlines()) == 1 + 50
