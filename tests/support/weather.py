"""Made-up readings of five columns: skewed, correlated, bounded, and rounded as sensors do."""

import numpy as np

COLUMNS = ["temp", "humidity", "pressure", "wind", "dust"]


def readings(count, seed=0):
    rng = np.random.default_rng(seed)
    temp = rng.normal(22, 3, count)
    humidity = np.clip(rng.normal(50 - 3 * (temp - 22), 2), 0, 100)
    wind = 4 * rng.weibull(2, count)
    dust = rng.lognormal(3 - 0.1 * wind, 0.6)
    return np.column_stack([temp, humidity, rng.normal(1013, 6, count), wind, dust]).round(2)
