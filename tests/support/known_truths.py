"""Rows from known distributions, and whether an asker's 95% intervals hold their true figures."""

import math

import numpy as np
from scipy import stats

LATENCY = stats.lognorm(1.0, scale=20)
LEVELS = [0.1, 0.5, 0.9, 0.99, 0.999]
SHARES = [0.1, 0.5, 0.9]
CORRELATION = 0.6
QUADRANT = 0.25 + math.asin(CORRELATION) / (2 * math.pi)
_CUTS = LATENCY.ppf(SHARES)
_QUANTILES = LATENCY.ppf(LEVELS)


def latencies(rng, count):
    return rng.lognormal(math.log(20), 1.0, count)


def pairs(rng, count):
    first, noise = rng.normal(size=(2, count))
    return np.column_stack([first, CORRELATION * first + math.sqrt(1 - CORRELATION**2) * noise])


def verdict(lower, upper, truth):
    """Whether the interval holds the truth, and whether it is open."""
    holds = (lower is None or lower <= truth) and (upper is None or truth <= upper)
    return holds, None in (lower, upper)


def verdicts(names, answer, truths):
    found = map(verdict, answer["lower"], answer["upper"], truths)
    return dict(zip(names, found, strict=True))


def _listed(values):
    return ",".join(map(str, values))


def covered_in_one_column(asker):
    quantiles = asker.get("/quantiles", q=_listed(LEVELS), interval=0.95)
    cdf = asker.get("/cdf", at=_listed(_CUTS), interval=0.95)
    return {
        **verdicts([f"p{100 * level:g}" for level in LEVELS], quantiles, _QUANTILES),
        **verdicts([f"a cdf of {share}" for share in SHARES], cdf, SHARES),
    }


def covered_in_two_columns(asker):
    box = asker.post("/probability", {"lower": [0, 0]}, interval=0.95)
    given = asker.get("/quantiles", q=0.5, interval=0.95, **{"given.a": 0.5})
    return {
        "a box": verdict(box["lower"], box["upper"], QUADRANT),
        **verdicts(["a median under a condition"], given, [0.5 * CORRELATION]),
    }
