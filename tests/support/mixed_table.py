"""A table as analysts have them, with flags, codes, zeros and a cap, and questions to put to it."""

from itertools import combinations

import numpy as np

NAMES = ["temp", "humidity", "rain", "visibility", "wind", "sky", "holiday", "load"]
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def weather(rng, count):
    sky = rng.choice(5, count, p=[0.35, 0.3, 0.2, 0.14, 0.01])
    temp = 52 + 18 * np.sin(rng.uniform(0, 2 * np.pi, count)) + rng.normal(0, 7, count)
    temp -= np.array([0, 2, 6, 3, 15])[sky]
    humidity = np.clip(rng.normal(np.array([48, 60, 85, 72, 90])[sky], 12), 8, 100).round()
    is_wet = rng.random(count) < np.array([0, 0.05, 0.8, 0.3, 0.9])[sky]
    rain = is_wet * rng.lognormal(0, 1, count)
    is_hazy = rng.random(count) < 0.03 + 0.6 * (humidity > 80)
    visibility = np.where(is_hazy, 10 * rng.beta(2, 1.5, count) / (1 + rain / 5), 10)
    wind = (rng.random(count) > 0.12) * rng.weibull(2, count) * (8 + 2 * sky)
    holiday = rng.random(count) < 0.3
    load = rng.lognormal(np.log(400 + 0.4 * (temp - 55) ** 2) - 0.3 * holiday, 0.2)
    return np.column_stack([temp, humidity, rain, visibility, wind, sky, holiday, load])


def codes_of(values):
    found = np.unique(values)
    return found if len(found) <= 12 else []


def cdf_errors(ask, rows, names):
    """For each column the worst, at 500 of its values and just below them."""
    for name, values in zip(names, rows.T, strict=True):
        ordered = np.sort(values)
        at = np.unique(ordered[np.linspace(0, len(ordered) - 1, 500).astype(int)])
        at = np.concatenate([at, at - 1e-9 * (1 + np.abs(at))])
        found = ask.get("/cdf", column=name, at=",".join(map(repr, at.tolist())))["cdf"]
        yield np.abs(found - ordered.searchsorted(at, "right") / len(ordered)).max()


def box_errors(ask, rows, rng, each=4):
    """Relative errors of random boxes over each two columns that hold 5% of the rows or more."""
    for pair in combinations(range(rows.shape[1]), 2):
        for _ in range(each):
            lower, upper = np.full((2, rows.shape[1]), None)
            inside = np.ones(len(rows), bool)
            for at in pair:
                levels = np.sort(rng.uniform(-0.3, 1.3, 2)).clip(0, 1)
                low, high = np.quantile(rows[:, at], levels, method="inverted_cdf").tolist()
                lower[at], upper[at] = low, high
                inside &= (low <= rows[:, at]) & (rows[:, at] <= high)
            if inside.mean() >= 0.05:
                box = {"lower": lower.tolist(), "upper": upper.tolist()}
                yield abs(ask.post("/probability", box)["probability"] / inside.mean() - 1)


def given_errors(ask, rows, names):
    """The relative error of each other column's quantiles given each code, and the code's share."""
    for at, name in enumerate(names):
        for code in codes_of(rows[:, at]):
            own = rows[rows[:, at] == code]
            asked = {"q": ",".join(map(str, LEVELS)), f"given.{name}": code}
            for other, values in zip(names, own.T, strict=True):
                if other != name:
                    found = np.array(ask.get("/quantiles", column=other, **asked)["values"])
                    truth = np.quantile(values, LEVELS, method="inverted_cdf")
                    sizes = np.maximum(np.maximum(np.abs(truth), np.abs(found)), 1e-300)
                    yield from ((e, len(own) / len(rows)) for e in np.abs(found - truth) / sizes)
