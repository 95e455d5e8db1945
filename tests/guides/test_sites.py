import json

import pandas as pd
import pytest

from tests.support.guides import Guide
from tests.support.nodes import settled

pytestmark = pytest.mark.processes


@pytest.mark.slow
def test_an_analyst_gets_the_pooled_answers_and_keeps_them_offline(tmp_path):
    with Guide("guides/sites.md", tmp_path, [7421, 7422, 7423]) as guide:
        guide.run("to_csv")
        rows = pd.concat(pd.read_csv(tmp_path / f"{s}.csv") for s in ("north", "south", "east"))
        guide.save("[streams.patients]", "sites.toml")
        guide.run("dkde keygen")
        guide.run("dkde serve")
        settled([guide.node(), guide.node(7423)], 3600, "patients", members=4, timeout_s=120)

        assert "from 4 nodes" in guide.run("dkde summary").stdout
        table = guide.run("dkde plot").stdout.splitlines()[1:4]
        for level, *values in (map(float, line.split()) for line in table):
            assert values == pytest.approx(rows.quantile(level)[1:].tolist(), rel=0.02)
        assert (tmp_path / "patients.png").read_bytes().startswith(b"\x89PNG")
        assert guide.run("dkde drift").stdout.splitlines()[3].startswith("age")

        guide.run("--snapshot")
        [part] = json.loads((tmp_path / "patients.json").read_text())["parts"]
        assert not {*part["min"], *part["max"]} & {*rows["age"], *rows["systolic"]}
        guide.run("Snapshot.load")
        found = guide.namespace
        assert found["median_at_70"] == pytest.approx(100 + 0.6 * 70, abs=1.5)
        high = (rows["age"] >= 60) & (rows["systolic"] >= 140)
        assert found["share_high"] == pytest.approx(high.mean(), abs=0.01)
        assert (found["newcomers"]["tail"] < 0.01).tolist() == [False, True]
        share = float(guide.run("--from").stdout.split()[-1])
        assert share == pytest.approx((rows["systolic"] <= 140).mean(), abs=0.01)
