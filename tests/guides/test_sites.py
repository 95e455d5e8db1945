import json

import pandas as pd
import pytest

from tests.support.guides import Guide
from tests.support.nodes import settled

pytestmark = pytest.mark.processes

COLUMNS = ["age", "days", "grams"]


@pytest.mark.slow
def test_an_analyst_gets_the_pooled_answers_and_no_clinic_shows_a_row(tmp_path):
    with Guide("guides/sites.md", tmp_path, [7421, 7422, 7423, 7424]) as guide:
        guide.run("to_csv")
        files = {s: pd.read_csv(tmp_path / f"{s}.csv") for s in ("KY", "MN", "MS", "NY")}
        rows = pd.concat(files.values())
        guide.save("[streams.births]", "sites.toml")
        guide.run("dkde keygen")
        guide.run("dkde serve")
        groups = [own.groupby(["diabetes", own["grams"].isna()]).size() for own in files.values()]
        leaving = sum(sizes[sizes >= 10].sum() for sizes in groups)
        settled([guide.node(), guide.node(7423)], leaving, "births", members=5, timeout_s=120)

        assert guide.run("dkde audit").stdout == guide.block("Held back:")
        summary = guide.run("dkde summary")
        assert f"{leaving} rows from 5 nodes" in summary.stdout
        assert "minimum and the maximum are estimates" in summary.stdout + summary.stderr
        plotted = guide.run("dkde plot")
        for level, *values in (
            map(float, line.split()) for line in plotted.stdout.splitlines()[1:3]
        ):
            assert values == pytest.approx(rows[COLUMNS].quantile(level).tolist(), rel=0.02)
        assert (tmp_path / "births.png").read_bytes().startswith(b"\x89PNG")
        assert "may lack some" in guide.run("--label Yes").stderr
        assert guide.node().query(stream="births")["class_counts"]["Yes"] == pytest.approx(12, 0.01)
        assert "days" in guide.run("dkde drift").stdout

        guide.run("--snapshot")
        for part in json.loads((tmp_path / "births.json").read_text())["parts"]:
            assert min(part["weights"]) > 9.5
        guide.run("Snapshot.load")
        found = guide.namespace
        at_term = rows["grams"][rows["days"].between(278, 282)]
        assert found["median_at_term"] == pytest.approx(at_term.median(), rel=0.03)
        assert found["share_preterm"] == pytest.approx((rows["days"] < 259).mean(), abs=0.02)
        assert (found["newborns"]["tail"] < 0.01).tolist() == [False, True]
        share = float(guide.run("--from").stdout.split()[-1])
        assert share == pytest.approx((rows["grams"].dropna() <= 2500).mean(), abs=0.02)
