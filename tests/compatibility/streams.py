"""Streams that between them use every field of a definition, and every kind of stored summary."""

import numpy as np

_rng = np.random.default_rng(0)
_KINDS = [
    {"name": "ms", "scale": "log"},
    {"name": "load", "lower": 0, "upper": 1},
    {"name": "heading, °", "period": 360},
]
_ROWS = np.column_stack([_rng.lognormal(size=420), _rng.random(420), _rng.normal(0, 30, 420)])

# With small mixtures and a few slow cycles, two nodes mix all these streams even on a busy machine.
UNHURRIED = "--cycle", 0.5, "--round-cycles", 6, "-L", 16, "-M", 48

# By name: the definition, if one is given, and the body that is pushed.
STREAMS = {
    "kinds": (
        {"columns": _KINDS, "bandwidth": [0.2, 0.05, 10]},
        {"samples": _ROWS.tolist(), "labels": ["a", "é\n/b", "a"] * 140},
    ),
    "windowed": (
        {"columns": [{"name": "x"}], "window_s": 3600, "bandwidth": "scott"},
        {"samples": _rng.normal(size=400).tolist(), "labels": [1, 2.5] * 200},
    ),
    "floored": (
        {"columns": [{"name": "age"}], "min_kernel_weight": 10, "bandwidth": 2},
        {"samples": _rng.uniform(20, 80, 300).tolist()},
    ),
    "undefined": (None, {"samples": [[1, 2], [3, 5], [4, 4]], "weights": [0.5, 2, 3e9]}),
}


def fill(node):
    for name, (definition, body) in STREAMS.items():
        if definition:
            node.ok("PUT", f"/v1/streams/{name}", definition)
        assert node.ok("POST", f"/v1/streams/{name}/samples", body)["rejected"] == 0


def weight_of(name):
    body = STREAMS[name][1]
    return sum(body.get("weights", [1] * len(body["samples"])))
