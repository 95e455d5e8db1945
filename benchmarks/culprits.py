"""How often `explain` names the one column of a row that was spoiled, after a gathered round.

A value is spoiled by moving it up or down by some of its column's standard deviations.
DKDE_TEST_DATA names the folder that holds the public sets.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.data_folder import data_folder
from benchmarks.measuring import Row
from dkde_node._density.kernels.sets import Floats
from tests.support.gathered import gathered

POINTS, TARGET = 500, 0.95
MOVES = 6, 4
_FILES = "beijing_air_12sites.csv", "quakes.csv", "odds_thyroid.csv"


def run() -> list[Row]:
    rng = np.random.default_rng(0)
    sets = {
        f"{width} normal columns": rng.normal(size=(20_000, width)) @ (np.eye(width) + 0.3)
        for width in (2, 4, 8)
    }
    if folder := data_folder():
        for name in _FILES:
            table = pd.read_csv(folder / name).select_dtypes("number").dropna()
            sets[name] = table.loc[:, table.nunique() > 2].to_numpy(float)
    return [row for name, rows in sets.items() for row in _rows(name, rng.permutation(rows), rng)]


def _rows(name: str, rows: Floats, rng: np.random.Generator) -> Iterator[Row]:
    count = min(POINTS, len(rows) // 4)
    asker = gathered(rows[count:])
    for move in MOVES:
        points, spoiled = rows[:count].copy(), rng.integers(rows.shape[1], size=count)
        points[range(count), spoiled] += rng.choice([-move, move], count) * rows.std(0)[spoiled]
        answer = asker.post("/score", {"points": points.tolist(), "explain": True})
        named = np.array([asker.model.definition.names.index(one) for one in answer["culprits"]])
        share = float(np.mean(named == spoiled))
        work = f"spoiled column named: {name}, moved by {move} deviations"
        yield Row(work, f"{TARGET:.0%}", share / TARGET, 1, figures=f"{share:.1%}")
