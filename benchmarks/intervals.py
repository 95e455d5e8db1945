"""How often 95% intervals hold the truth, with kernels reduced as a gathered round does."""

import math
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace

import numpy as np
from scipy import stats

from benchmarks.measuring import Row
from benchmarks.nodes import DEFAULT_PACE, local_cluster
from tests.support.gathered import gathered
from tests.support.known_truths import (
    covered_in_one_column,
    covered_in_two_columns,
    latencies,
    pairs,
)
from tests.support.nodes import settled

TRIALS = 1000
SIZES = 50, 500, 5000, 100_000
LEAST, MOST = 0.92, 0.98
_MANY_ROWS, _BOXES = 100_000, 40
_STREAMS_OF_EACH_SIZE = 10


def run() -> list[Row]:
    return [*(row for size in SIZES for row in coverage(size)), *blur(), through_nodes()]


def coverage(size: int) -> Iterator[Row]:
    rng, trials = np.random.default_rng(size), []
    for _ in range(TRIALS):
        one, two = gathered(latencies(rng, size)), gathered(pairs(rng, size))
        trials.append(covered_in_one_column(one) | covered_in_two_columns(two))
    for name in trials[0]:
        covered, is_open = np.mean([trial[name] for trial in trials], axis=0)
        middle, reach = (LEAST + MOST) / 2, (MOST - LEAST) / 2
        yield Row(
            f"coverage of {name}, {size:,} rows",
            f"{LEAST:.0%} to {MOST:.0%}",
            round(abs(covered - middle) / reach, 9),
            None if is_open > 0.5 else 1,
            accuracy=f"open in {is_open:.0%}" if is_open else "",
            figures=f"{covered:.1%}",
            lower_is_better=True,
        )


def through_nodes() -> Row:
    """A stream is a trial. All its intervals that have two sides count."""
    rng, held = np.random.default_rng(0), []
    sizes = {f"s{size}-{n}": size for size in SIZES for n in range(_STREAMS_OF_EACH_SIZE)}
    with local_cluster() as cluster:
        nodes = cluster.start_many(3, *DEFAULT_PACE)
        for name, size in sizes.items():
            for node, rows in zip(nodes, np.array_split(latencies(rng, size), 3), strict=True):
                node.push(rows, name)
        for name, size in sizes.items():
            settled(nodes, size, name, timeout_s=300)
            found = covered_in_one_column(SimpleNamespace(get=partial(nodes[0].query, stream=name)))
            held += [holds for holds, is_open in found.values() if not is_open]
    share = float(np.mean(held))
    work = f"coverage through three real nodes, {len(sizes)} streams"
    return Row(work, "95%", share / 0.95, figures=f"{share:.1%} of {len(held)}")


def blur() -> Iterator[Row]:
    """Boxes against the rows themselves, whose weight is made so great that only blur is left."""
    rng = np.random.default_rng(0)
    for width in 1, 2, 4, 8:
        rows = rng.normal(size=(_MANY_ROWS, width)) @ (np.eye(width) + 0.3)
        asker, held = gathered(rows, repeats=1e9), []
        for _ in range(_BOXES):
            lower = np.full(width, -math.inf)
            for at in rng.permutation(width)[:2]:
                lower[at] = stats.norm.ppf(rng.uniform(0.05, 0.7)) * rows[:, at].std()
            box = {"lower": [None if end == -math.inf else end for end in lower.tolist()]}
            answer = asker.post("/probability", box, interval=0.95)
            held.append(answer["lower"] <= (rows >= lower).all(axis=1).mean() <= answer["upper"])
        share = float(np.mean(held))
        work = f"coverage of reduction alone, boxes in {width} column(s)"
        yield Row(work, "95%", share / 0.95, figures=f"{share:.0%}")
