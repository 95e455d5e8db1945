"""Public tables of 1 to 8 columns, with their rounding undone, and the peer that is fitted to them.

DKDE_TEST_DATA names the folder of the files. The other tables come with scikit-learn.
"""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit

from dkde_node._density.kernels.sets import Floats

SIZES = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48]  # of the peer's mixture
_FEW_ROWS = 2000  # fewer are validated in five folds, and more on one fifth


def read(file: str, columns: str, **options: object) -> Floats:
    """The complete rows of the columns, whose names have spaces between them."""
    table = pd.read_csv(Path(os.environ["DKDE_TEST_DATA"]) / file, **options)
    return table[columns.split()].dropna().to_numpy(dtype=float)


def beijing(columns: str) -> Floats:
    return read("beijing_air_12sites.csv", columns)


def air_quality(columns: str) -> Floats:
    return read("messy_airquality_semicolon.csv", columns, sep=";", decimal=",", na_values=[-200])


def _warming() -> Floats:
    months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
    return read("messy_gistemp_title_stars.csv", months, skiprows=1, na_values="***").reshape(-1, 1)


# The method and its constants were chosen on these.
TUNED_ON: dict[str, Callable[[], Floats]] = {
    "PlanetLab round trips": lambda: read("planetlab_rtt_60k.csv", "rtt_ms"),
    "Old Faithful": lambda: read("faithful.csv", "eruptions waiting"),
    "Beijing PM2.5 and O3": lambda: beijing("PM2.5 O3"),
    "Fiji quakes": lambda: read("quakes.csv", "lat long depth"),
    "Beijing, with NO2 and TEMP": lambda: beijing("PM2.5 O3 NO2 TEMP"),
    "Wine": lambda: datasets.load_wine().data[:, :5],
    "Thyroid": lambda: read("odds_thyroid.csv", "x1 x2 x3 x4 x5 x6"),
}
# These were first scored when the method was fixed.
KEPT_BACK: dict[str, Callable[[], Floats]] = {
    "GISS monthly temperatures": _warming,
    "Ripley's points": lambda: read("synth_te.csv", "xs ys"),
    "Motes' humidity and temperature": lambda: read(
        "wsn_singlehop_labelled.csv", "humidity temperature"
    ),
    "Italian air: CO, NOx and T": lambda: air_quality("CO(GT) NOx(GT) T"),
    "Iris": lambda: datasets.load_iris().data,
    "Breast cancer": lambda: datasets.load_breast_cancer().data[:, :5],
    "Diabetes": lambda: datasets.load_diabetes(scaled=False).data[:, [0, 2, 3, 4, 5, 8]],
}


def unrounded(rows: Floats, rng: np.random.Generator) -> Floats:
    """Each value moved at random within its column's step, the median row's gap to the next."""
    steps = []
    for values in rows.T:
        distinct, which = np.unique(values, return_inverse=True)
        gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
        steps.append(np.median(np.minimum(gaps[:-1], gaps[1:])[which]))
    return rows + rng.uniform(-0.5, 0.5, rows.shape) * steps


def halves(rows: Floats, seed: int) -> tuple[Floats, Floats]:
    """A random half to fit, and the other to score."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(unrounded(rows, rng))
    return rows[::2], rows[1::2]


def tuned_mixture(fitted: Floats, scored: Floats) -> tuple[float, int]:
    """The mean log density of scikit-learn's mixture, and the size that validation chose."""
    centre, scale = fitted.mean(axis=0), fitted.std(axis=0)
    few = len(fitted) < _FEW_ROWS
    search = GridSearchCV(
        GaussianMixture(random_state=0),
        {"n_components": [size for size in SIZES if 10 * size <= len(fitted)]},
        cv=KFold(5) if few else ShuffleSplit(1, test_size=0.2, random_state=0),
    ).fit((fitted - centre) / scale)
    score = search.score((scored - centre) / scale) - np.log(scale).sum()
    return float(score), search.best_params_["n_components"]
