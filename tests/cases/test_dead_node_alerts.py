"""Some alert of the shipped rules fires when nodes die, and none while they live."""

import json

import pytest

from tests.support.tools import ROOT, require, run

FIRING = 'count(ALERTS{alertstate="firing"}) > bool 0'


def scrapes(name, dies, survivors, up_once_dead):
    """Half an hour of one node's series. Deaths come after ten minutes."""
    before_and_after = {
        "up": (1, 1),
        "dkde_nodes": (3, survivors),
        "dkde_estimate_age_seconds": (2, 2),
        "dkde_round_period_seconds": (5, 5),
    }
    for metric, (before, after) in before_and_after.items():
        once_dead = up_once_dead if metric == "up" else "stale"
        yield {
            "series": f'{metric}{{job="latency", instance="{name}"}}',
            "values": f"{before}x10 {once_dead if dies else f'{after}x20'}",
        }


@pytest.mark.parametrize("up_once_dead", ["0x20", "stale"], ids=["static", "discovered"])
@pytest.mark.parametrize(
    ("scraped", "dead"), [("abc", "c"), ("abc", "abc"), ("a", "c")], ids=["one", "all", "unscraped"]
)
@pytest.mark.tools
def test_an_alert_fires_when_nodes_die(tmp_path, scraped, dead, up_once_dead):
    require("promtool")
    case = {
        "interval": "1m",
        "input_series": [
            series
            for name in scraped
            for series in scrapes(name, name in dead, 3 - len(dead), up_once_dead)
        ],
        "promql_expr_test": [
            {"expr": FIRING, "eval_time": "10m", "exp_samples": []},
            {"expr": FIRING, "eval_time": "20m", "exp_samples": [{"labels": "{}", "value": 1}]},
        ],
    }
    rules = [str(ROOT / "deploy/prometheus/alerts.yml")]
    (tmp_path / "case.yml").write_text(json.dumps({"rule_files": rules, "tests": [case]}))
    run("promtool", "test", "rules", tmp_path / "case.yml")
