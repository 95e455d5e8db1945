"""The streams' lines of a scrape, against the answers of the routes."""

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from dkde_node._daemon.web.metrics_streams import FAMILIES, StreamSamples
from dkde_node._model.definition import Column
from tests.support.answering import Asker, gossiped_models, model_of
from tests.support.hard_data import CASES, commas

LEVELS = [0.0, 0.5, 0.9, 0.999, 1.0]


def scraped(asker):
    lines = zip(FAMILIES, StreamSamples(LEVELS).of(asker.subjects), strict=True)
    text = "".join(own.decode().replace("\n", f"\n{family.name}") for family, own in lines)
    samples = [one for family in text_string_to_metric_families(text) for one in family.samples]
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
