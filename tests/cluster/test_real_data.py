"""The accuracy targets that need a cluster, on real processes at the default L and M."""

import numpy as np
import pytest

from tests.support.nodes import in_one_round, settled
from tests.support.pooled import read_columns

pytestmark = pytest.mark.processes


def test_five_nodes_that_mostly_hold_one_class_each_classify_ripleys_rows(cluster, data_dir):
    train, test = (
        read_columns(data_dir / f"synth_{part}.csv", "xs", "ys", "yc").astype(float)
        for part in ("tr", "te")
    )
    nodes = cluster.start_many(6)  # the sixth holds nothing
    by_class = train[np.argsort(train[:, 2], kind="stable")]
    for node, rows in zip(nodes, np.split(by_class, 5), strict=False):
        node.push(rows[:, :2], labels=rows[:, 2].tolist())
    settled(nodes, 250)

    def check(node):
        answer = node.ok("POST", "/v1/streams/default/classify", {"points": test[:, :2].tolist()})
        assert np.mean(np.array(answer["labels"], dtype=float) != test[:, 2]) <= 0.10

    for node in nodes:
        in_one_round(check, [node], members=6)


def test_eight_nodes_score_the_thyroid_anomalies(cluster, data_dir):
    from sklearn.metrics import roc_auc_score

    names = [f"x{number}" for number in range(1, 7)]
    table = read_columns(data_dir / "odds_thyroid.csv", *names, "anomaly").astype(float)
    even, odd = table[::2], table[1::2]
    normal = even[even[:, 6] == 0, :6]
    nodes = cluster.start_many(8, "--cycle", 0.15)
    for node, rows in zip(nodes, np.array_split(normal, 8), strict=True):
        node.push(rows)
    settled(nodes, len(normal))

    def check(node):
        tails = node.ok("POST", "/v1/streams/default/score", {"points": odd[:, :6].tolist()})[
            "tail"
        ]
        assert roc_auc_score(odd[:, 6], np.negative(tails)) >= 0.98

    for node in nodes[::3]:
        in_one_round(check, [node], members=8)


@pytest.mark.slow
def test_drift_ranks_the_shifted_node_and_column_first_among_ten(cluster):
    rng, widths = np.random.default_rng(0), np.array([1, 500, 0.01])
    nodes = cluster.start_many(10, "--cycle", 0.15)
    for number, node in enumerate(nodes):
        shift = widths * [0, number == 6, 0]
        node.push(rng.normal(shift, widths, (500, 3)), columns=["a", "b", "c"])
    settled(nodes, 5000)

    def check(*nodes):
        drifts = [node.query("/drift") for node in nodes]
        assert np.argmax([drift["distance"] for drift in drifts]) == 6
        by_column = {(n, c): ks for n, d in enumerate(drifts) for c, ks in d["by_column"].items()}
        assert max(by_column, key=by_column.get) == (6, "b")

    in_one_round(check, nodes)
