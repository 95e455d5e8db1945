"""The calls that the hosts of `dkde demo --incident` serve."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dkde_node._density.kernels.sets import Floats

CALLS_PER_S = {"web-1": 24, "web-2": 12, "web-3": 30, "web-4": 26, "web-5": 16}
BAD_HOST, BAD_ROUTE, OLD_VERSION, BAD_VERSION = "web-4", "/checkout", "v41", "v42"
FAILING_SHARE = 1 / 12

_MEDIANS_MS = {"/home": 12.0, "/cart": 30.0, "/search": 45.0, BAD_ROUTE: 80.0}
_TIMEOUT_MS = 2_000.0


@dataclass(frozen=True)
class Calls:
    ms: Floats
    times: Floats
    routes: NDArray[np.str_]
    versions: NDArray[np.str_]


def calls_of(
    host: str, start: float, end: float, deployed_at: float, rng: np.random.Generator
) -> Calls:
    """Between two Unix times. From `deployed_at` on, the bad host runs the bad version."""
    times = rng.uniform(start, end, rng.poisson(CALLS_PER_S[host] * (end - start)))
    places = rng.integers(len(_MEDIANS_MS), size=len(times))
    routes = np.array(list(_MEDIANS_MS))[places]
    ms = rng.lognormal(np.log(list(_MEDIANS_MS.values()))[places], 0.4)
    is_new = (times >= deployed_at) & (host == BAD_HOST)
    fails = is_new & (routes == BAD_ROUTE) & (rng.random(len(times)) < FAILING_SHARE)
    ms[fails] = _TIMEOUT_MS + rng.exponential(5, np.count_nonzero(fails))
    return Calls(ms, times, routes, np.where(is_new, BAD_VERSION, OLD_VERSION))
