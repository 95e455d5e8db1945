import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from dkde_node import Column, InputError, NoDataError, Snapshot

pytestmark = pytest.mark.xdist_group("client-snapshot")

V1 = Path(__file__).parents[1] / "fixtures" / "snapshot-v1.json"
V2 = V1.with_name("snapshot-v2.json")
POINTS = [[1, 0.5, 355], [3, 0.1, 90], [1, 2, 0]]
QUESTIONS = [
    lambda s, **o: s.pdf(POINTS, **o),
    lambda s, **o: s.logpdf(POINTS, label="a", bandwidth="scott", **o),
    lambda s, **o: s.score(POINTS, **o),
    lambda s, **o: s.classify(POINTS, **o).posteriors,
    lambda s, **o: s.quantiles([0, 0.5, 0.99], "rtt", given={"load": 0.3}, **o),
    lambda s, **o: s.cdf([0.2, 0.7], "load", smooth=True, **o),
    lambda s, **o: s.probability({"heading": 350}, {"heading": 10}, **o),
    lambda s, **o: s.grid(["rtt", "load"], size=4, **o).pdf,
    lambda s, **o: s.draw(5, seed=1, **o),
    lambda s, **o: s.mixture(kernels=3, **o).means,
    lambda s, **o: s.summary(**o).mean,
]


@pytest.mark.processes
def test_a_saved_snapshot_answers_exactly_as_the_node_did(stream, tmp_path):
    rng = np.random.default_rng(0)
    stream.define(
        [Column("rtt", "log"), Column("load", lower=0, upper=1), Column("heading", period=360)]
    )
    rows = [rng.lognormal(size=700), rng.random(700), rng.normal(0, 30, 700)]
    stream.push(np.transpose(rows), labels=["a", "b"] * 350)
    stream.snapshot(scope="local").save(tmp_path / "saved.json")
    snapshot = Snapshot.load(tmp_path / "saved.json")
    with threadpool_limits(1):  # as in a node: more threads add in another order
        for question in QUESTIONS:
            np.testing.assert_array_equal(question(snapshot), question(stream, scope="local"))


@pytest.mark.processes
def test_two_snapshots_can_be_compared(stream):
    stream.push(np.arange(100))
    before = stream.snapshot(scope="local")
    stream.push(np.arange(100) + 1000)
    drift = stream.snapshot(scope="local").drift(before)
    assert drift.by_column["value"] == pytest.approx(0.5, abs=0.01)


def test_format_1_stays_readable_and_is_what_is_written(tmp_path):
    """The file holds the rows 1 and 2 as class a, and 7 as class b, at a bandwidth of 1."""
    snapshot = Snapshot.load(V1)
    assert snapshot.pdf([3]) == pytest.approx(norm.pdf(3, [1, 2, 7]).mean())
    assert snapshot.classify([0, 9]).labels.tolist() == ["a", "b"]
    snapshot.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(V1.read_text())
    assert pickle.loads(pickle.dumps(snapshot)).quantiles(0.5) == 2  # for worker processes


def test_format_2_stays_readable_with_its_tags(tmp_path):
    """The same rows; 1 has the route `/`, and the others `/cart`."""
    snapshot = Snapshot.load(V2)
    assert snapshot.pdf([3]) == pytest.approx(norm.pdf(3, [1, 2, 7]).mean())
    assert snapshot.pdf([3], where={"route": "/cart"}) == pytest.approx(norm.pdf(3, [2, 7]).mean())
    assert snapshot.classify([0, 9]).labels.tolist() == ["a", "b"]
    snapshot.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(V2.read_text())


def test_what_a_snapshot_cannot_do_is_refused(tmp_path):
    with pytest.raises(NoDataError, match="holds the scope"):
        Snapshot.load(V1).summary(scope="baseline")
    with pytest.raises(InputError, match="cannot be written"):
        Snapshot.load(V1).save(tmp_path)
    assert not list(tmp_path.parent.glob(".*.tmp"))


def changed(part=(), **fields):
    document = json.loads(V1.read_text()) | fields
    for each in document["parts"][:1]:
        each.update(part)
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: changed(snapshot_format=3), "format 3.*upgrade"),
        (lambda: pickle.dumps(Snapshot.load(V1)), "not a snapshot"),
        (lambda: V1.read_bytes()[:-20], "damaged"),
        (lambda: b"[" * 100_000, "not a snapshot"),
        (lambda: changed(parts=[]), "one part or more"),
        (lambda: changed({"weights": [1, -1]}), "weights"),
        (lambda: changed({"means": [[1]]}), "do not fit"),
        (lambda: changed({"covariances": [[[-1]], [[0]]]}), "covariances"),
        (lambda: changed({"min": [9]}), "out of order"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.json").write_bytes(content())
    with pytest.raises(InputError, match=cause):
        Snapshot.load(tmp_path / "bad.json")
