"""The adaptive bandwidth and the tail score, as four real nodes at the default L and M serve them.

Each table's rows are halved at random. The nodes share one half, and score the other. A table with
few rows is halved several times. `public_tables.py` has the tables and the peer.
"""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import roc_auc_score

from benchmarks import public_tables as tables
from benchmarks.data_folder import data_folder
from benchmarks.measuring import Row
from benchmarks.nodes import DEFAULT_PACE, local_cluster
from dkde_node import Client
from dkde_node._density.kernels.sets import Floats
from tests.support.nodes import NodeProcess, settled
from tests.support.releases import environment

NODES, RULES = 4, ("auto", "adaptive")
PEER = "scikit-learn's GaussianMixture, its size chosen by validation"
LEAST_RATIO = 0.861  # 0.15 behind in log density
THRESHOLD, MOST_OFF = 0.01, 0.5
MADE_UP_ROWS = 10_000
RELEASED_CYCLE_S = 0.75  # so that release 0.1.0 keeps pace on a busy machine
SPLITS = 4  # of a table with few rows, or with anomalies

Scores = dict[str, tuple[Floats, Floats]]  # by rule, the log densities and the tails


def run() -> list[Row]:
    if not data_folder():
        return []
    with local_cluster() as cluster:
        nodes = _Nodes(cluster.start_many(NODES, *DEFAULT_PACE))
        rows = [*_likelihoods(nodes), *_calibration(nodes)]
        with local_cluster() as other:
            released = other.start_many(
                NODES, "--cycle", RELEASED_CYCLE_S, env=environment("dc4f761")
            )
            return [*rows, *_anomalies(nodes, _Nodes(released))]


class _Nodes:
    def __init__(self, nodes: list[NodeProcess]) -> None:
        self._nodes, self._numbers = nodes, count()

    def scores(
        self, trials: list[tuple[Floats, Floats]], rules: Sequence[str] = RULES
    ) -> list[Scores]:
        """For each pair of rows to hold and rows to score. The trials share their rounds."""
        names = [f"table-{next(self._numbers)}" for _ in trials]
        for name, (held, _) in zip(names, trials, strict=True):
            for at, node in enumerate(self._nodes):
                node.push(held[at::NODES], name)
        found = []
        with Client(self._nodes[0].url) as client:
            for name, (held, points) in zip(names, trials, strict=True):
                settled(self._nodes, len(held), name, timeout_s=300)
                stream = client.stream(name)
                found.append(
                    {
                        rule: tuple(
                            ask(points, bandwidth=rule) for ask in (stream.logpdf, stream.score)
                        )
                        for rule in rules
                    }
                )
        for name in names:
            for node in self._nodes:
                node.ok("DELETE", f"/v1/streams/{name}")
        return found


def _likelihoods(nodes: _Nodes) -> Iterator[Row]:
    """The ratio is that of the geometric mean densities, so 1 is level with the peer."""
    for group, readers in (("tuned on", tables.TUNED_ON), ("kept back", tables.KEPT_BACK)):
        leads = []
        for name, read in readers.items():
            rows = read()
            splits = SPLITS if len(rows) < 2000 else 2 if len(rows) < 5000 else 1
            trials = [tables.halves(rows, seed) for seed in range(splits)]
            peer = np.mean([tables.tuned_mixture(*trial)[0] for trial in trials])
            scores = nodes.scores(trials)
            auto, ours = (np.mean([own[rule][0] for own in scores]) for rule in RULES)
            leads.append(ours - peer)
            yield Row(
                f"Held-out density: {name}, {len(rows):,} × {rows.shape[1]}",
                PEER,
                np.exp(ours - peer),
                LEAST_RATIO,
                accuracy=f"auto {auto:.3f}",
                figures=f"{ours:.3f} against {peer:.3f}",
            )
        lead = np.mean(leads)
        yield Row(f"Held-out density: all {group}", PEER, np.exp(lead), 1, figures=f"{lead:+.3f}")


def _ordinary_tables() -> dict[str, tuple[Floats, Floats]]:
    beijing = ["PM2.5", "O3", "NO2", "TEMP", "PM10", "SO2", "CO", "PRES"]
    italy = ["CO(GT)", "NOx(GT)", "T", "RH", "C6H6(GT)", "NO2(GT)", "PT08.S1(CO)", "PT08.S5(O3)"]
    rng, trials = np.random.default_rng(7), {}
    for width in (1, 2, 4, 8):
        size = 2, MADE_UP_ROWS, width
        trials |= {
            f"Beijing × {width}": tables.halves(tables.beijing(" ".join(beijing[:width])), 1),
            f"Italian air × {width}": tables.halves(tables.air_quality(" ".join(italy[:width])), 1),
            f"normal × {width}": tuple(rng.normal(size=size)),
            f"Student's t × {width}": tuple(rng.standard_t(4, size)),
            f"log-normal × {width}": tuple(rng.lognormal(0, 0.7, size)),
        }
    return trials


def _calibration(nodes: _Nodes) -> Iterator[Row]:
    trials = _ordinary_tables()
    for name, scores in zip(trials, nodes.scores(list(trials.values())), strict=True):
        shares = [np.mean(scores[rule][1] < THRESHOLD) for rule in RULES]
        yield Row(
            f"Ordinary rows with tail < {THRESHOLD}: {name}",
            "the worse rule's distance from 1%",
            max(abs(share / THRESHOLD - 1) for share in shares),
            MOST_OFF,
            figures="auto {:.2%}, adaptive {:.2%}".format(*shares),
            lower_is_better=True,
        )


def _labelled_tables() -> dict[str, tuple[Floats, Floats]]:
    """Each table's rows as they are, and which of them are anomalies."""
    thyroid = tables.read("odds_thyroid.csv", "x1 x2 x3 x4 x5 x6 anomaly")
    motes = tables.read("wsn_singlehop_labelled.csv", "humidity temperature label")
    cancer, wine = load_breast_cancer(), load_wine()
    return {
        "thyroid": (thyroid[:, :-1], thyroid[:, -1] == 1),
        "motes": (motes[:, :-1], motes[:, -1] == 1),
        "breast cancer": (cancer.data[:, :8], cancer.target == 0),
        "wine": (wine.data[:, :8], wine.target == 0),
    }


def _anomalies(nodes: _Nodes, released: _Nodes) -> Iterator[Row]:
    """The ordinary rows of one half are held, and the other half is ranked by its tails."""
    areas = []
    for name, (rows, odd) in _labelled_tables().items():
        orders = [np.random.default_rng(seed).permutation(len(rows)) for seed in range(SPLITS)]
        trials = [(rows[order[::2]][~odd[order[::2]]], rows[order[1::2]]) for order in orders]
        sides = zip(orders, nodes.scores(trials), released.scores(trials, ["auto"]), strict=True)
        own = [
            [roc_auc_score(odd[order[1::2]], -tails) for _, tails in (*ours.values(), old["auto"])]
            for order, ours, old in sides
        ]
        areas.append(np.mean(own, axis=0))
        yield _areas(name, *areas[-1], None)
    yield _areas("their mean", *np.mean(areas, axis=0), 1)


def _areas(name: str, auto: float, adaptive: float, before: float, target: float | None) -> Row:
    return Row(
        f"Anomalies, ROC AUC of the worse rule: {name}",
        "release 0.1.0",
        min(auto, adaptive) / before,
        target,
        figures=f"auto {auto:.4f} and adaptive {adaptive:.4f} against {before:.4f}",
    )
