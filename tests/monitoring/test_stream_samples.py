"""The streams' lines of a scrape, against the answers of the routes."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from dkde_node._api.answers.memory import Memory
from dkde_node._daemon.web.metrics.labels import RESERVED, label_names
from dkde_node._daemon.web.metrics.lines import FAMILIES, Wanted
from dkde_node._daemon.web.metrics.streams import StreamSamples
from dkde_node._daemon.web.metrics.windows import WindowSamples
from dkde_node._holdings.past import Past, Slices
from dkde_node._model.definition import Column
from dkde_node._model.series import key_of
from dkde_node._protocol.history.packed import Packed
from tests.support.answering import Asker, gossiped_models, model_of
from tests.support.hard_data import CASES, commas

LEVELS = [0.0, 0.5, 0.9, 0.999, 1.0]


def parsed(of_stream):
    lines = zip(FAMILIES, of_stream, strict=True)
    text = "".join(own.decode().replace("\n", f"\n{family.name}") for family, own in lines)
    return [one for family in text_string_to_metric_families(text) for one in family.samples]


def scraped(asker):
    samples = parsed(StreamSamples(Wanted(LEVELS)).of(asker.subjects))
    keys = [(s.name, *map(s.labels.get, ("scope", "label", "column", "quantile"))) for s in samples]
    assert len(set(keys)) == len(keys)
    return dict(zip(keys, (sample.value for sample in samples), strict=True))


def answered(asker):
    found = {}
    for scope in ("cluster", "local"):
        about = asker.get("", scope=scope)
        for label in ("", *about["classes"]):
            only = {"label": label} if label else {}
            for column in (column["name"] for column in about["columns"]):
                answer = asker.get(
                    "/quantiles", q=commas(LEVELS), column=column, scope=scope, **only
                )
                found["dkde_count", scope, label, None, None] = answer["count"]
                for level, value in zip(LEVELS, answer["values"], strict=True):
                    found["dkde_quantile", scope, label, column, str(level)] = value
            if scope == "local":
                for column, distance in asker.get("/drift", **only)["by_column"].items():
                    found["dkde_drift", None, label, column, None] = distance
    return found


def assert_alike(models):
    asker = Asker(gossiped_models(models, 3)[0] if models[1:] else models[0], local=models[0])
    assert scraped(asker) == pytest.approx(answered(asker), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("case", [c for c in CASES if not c.rejected], ids=lambda case: case.name)
def test_hard_data_is_scraped_as_the_routes_answer(case):
    columns = [Column(**column) for column in case.definition["columns"]]
    assert_alike(
        [
            model_of(body["samples"], columns, body.get("labels"), body.get("weights"))
            for body in case.bodies
            if body["samples"]
        ]
    )


@pytest.mark.parametrize("kernels", [1, 256])
def test_so_are_odd_labels_beside_unlabelled_rows_on_a_log_scale_and_a_circle(kernels):
    rng, columns = np.random.default_rng(0), [Column('m"s', "log"), Column("to", period=360)]

    def model(labels):
        rows = np.column_stack([rng.lognormal(size=3000), rng.normal(0, 20, 3000)])
        return model_of(rows, columns, rng.choice([None, *labels], 3000), limit=kernels)

    assert_alike([model([*"aé\\", 'x\n"']), model([*"abc"])])


def test_tags_add_a_line_for_each_series_and_leave_those_of_labels_as_they_were():
    rng, odd = np.random.default_rng(0), 'a"} 1\n\\é'
    rows = rng.lognormal(4, 1, 12_000)
    labels, routes = rng.choice(["", "x"], len(rows)), rng.choice(["", "/a", odd], len(rows))
    keys = [key_of(a, [("job", b)]) for a, b in zip(labels.tolist(), routes.tolist(), strict=True)]
    asker = Asker(model_of(rows, [Column("ms", "log")], keys, tags=("job",)))
    expected = {("", None): rows, ("x", None): rows[labels == "x"]} | {
        (f"{label}{{{route and 'job=' + route}}}", route or None): rows[
            (labels == label) & (routes == route)
        ]
        for label in ("", "x")
        for route in ("", "/a", odd)
    }
    samples = parsed(StreamSamples(Wanted([0.9], [200])).of(asker.subjects))
    for name, exact, tolerance in (
        ("dkde_count", len, 1e-9),
        ("dkde_quantile", lambda own: np.quantile(own, 0.9), 0.01),
        ("dkde_share_above", lambda own: np.mean(own > 200), 0.02),
    ):
        own = [s for s in samples if s.name == name and s.labels["scope"] == "cluster"]
        found = {(s.labels["label"], s.labels.get("tag_job")): s.value for s in own}
        assert len(found) == len(own)
        assert found == pytest.approx({k: exact(v) for k, v in expected.items()}, rel=tolerance)


def test_rows_at_a_threshold_are_not_above_it():
    asker = Asker(model_of([100] * 6 + [500] * 3 + [2000], [Column("ms", "log")]))
    samples = parsed(StreamSamples(Wanted([], [-1, 0.25, 100, 500, 2000])).of(asker.subjects))
    found = {s.labels["threshold"]: s.value for s in samples if s.name == "dkde_share_above"}
    assert found == pytest.approx({"-1": 1, "0.25": 1, "100": 0.4, "500": 0.1, "2000": 0})


@given(st.lists(st.text("a_.1é", min_size=1, max_size=3) | st.sampled_from(["job", "tag_job"])))
def test_any_tags_get_different_valid_names_whatever_their_order(tags):
    names = label_names(tags)
    assert names == label_names(reversed(tags))
    assert len({*names.values()} - RESERVED) == len({*tags})
    valid = re.compile(r"(?!__)[a-zA-Z_]\w*", re.ASCII).fullmatch
    assert all(map(valid, names.values()))
    assert all(names[tag] == tag for tag in tags if valid(tag) and tag != "job")


@pytest.fixture
def windows(monkeypatch):
    """As if they were very costly."""
    monkeypatch.setattr("dkde_node._daemon.web.metrics.windows._SHARE_OF_A_CORE", 1e-12)
    return WindowSamples(Wanted([0.5]), [60, 3600, 7200])


@pytest.fixture
def counts(windows):
    """Adds so many rows at that time, and gives each window's count in a scrape."""
    parts = []

    def scrape(now, rows):
        model = model_of(np.arange(rows), history_s=3600)
        parts.append((now - 1, now, Packed.of(model.series, model.definition)))
        past = Past(Slices("s", model.definition, parts, Memory(0)), now, 3600)
        subject = Asker(model).subjects("cluster")._replace(past=past)
        samples = [one for own in windows.of([subject], now) for one in parsed(own)]
        return {s.labels["window"]: round(s.value) for s in samples if s.name == "dkde_count"}

    return scrape


def test_a_long_window_is_renewed_after_a_large_change_or_a_sixtieth_of_its_length(counts):
    assert counts(5000, 1000) == {"60": 1000, "3600": 1000}
    assert counts(5010, 5) == {"60": 1005, "3600": 1000}
    assert counts(5020, 95) == {"60": 1100, "3600": 1100}
    assert counts(5081, 1) == {"60": 1, "3600": 1101}


def test_windows_that_a_scrape_has_no_time_for_come_with_the_next_unless_that_is_late(
    windows, counts, monkeypatch
):
    monkeypatch.setattr("dkde_node._daemon.web.metrics.windows._CPU_OF_A_SCRAPE_S", 0)
    assert counts(5000, 1000) == {}
    while windows.is_renewing:
        windows.renew_one()
    assert counts(5015, 500) == {"60": 1000, "3600": 1000}
    assert counts(5500, 500) == {}
