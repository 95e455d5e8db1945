"""Ten minutes of tagged calls, which end at a whole minute, for numpy to check answers against."""

import time

import numpy as np
import pandas as pd

from tests.support.incident import holding

ROWS = 6_000


def recorded_calls():
    """/b is three times as slow as /a, and both are twice as slow in the last five minutes."""
    rng, end = np.random.default_rng(0), time.time() // 60 * 60
    at = np.sort(rng.uniform(end - 600, end - 0.01, ROWS)).round(3)
    route = rng.choice(["/a", "/b"], ROWS, p=[0.7, 0.3])
    ms = rng.lognormal(3, 0.3, ROWS) * np.where(route == "/b", 3, 1) * (1 + (at >= end - 300))
    return pd.DataFrame(
        {"at": at, "ms": ms, "route": route, "status": rng.choice([200, 500], ROWS)}
    )


def in_history(node, stream, count=ROWS):
    holding([node], count, stream, last=3_600)
