"""A fleet's tagged latencies, with every row kept, so that numpy can check an answer."""

import numpy as np

from tests.support.nodes import wait_for

MEDIANS_MS = {"/cart": 30.0, "/checkout": 80.0, "/search": 45.0, "/home": 12.0}
TIMEOUT_MS = 2000.0


def calls(rng, rows, version="v1", failing=None):
    """The body of a push. A twelfth of the calls of the route `failing` time out."""
    routes = rng.choice(list(MEDIANS_MS), rows)
    values = rng.lognormal(np.log([MEDIANS_MS[route] for route in routes]), 0.4)
    values[(routes == failing) & (rng.random(rows) < 1 / 12)] = TIMEOUT_MS
    return {"samples": values.tolist(), "tags": {"route": routes.tolist(), "version": version}}


def holding(nodes, count, stream="default", timeout_s=60.0, **parameters):
    """Wait until each node answers for exactly that many rows, and trusts the answer."""

    def agree():
        answers = [node.request("GET", f"/v1/streams/{stream}", **parameters) for node in nodes]
        for answer in answers:
            assert answer.status == 200, answer.body
            assert abs(answer.json["count"] - count) < 0.01 + 1e-6 * count, answer.json
            assert answer.json["converged"], answer.json
        return [answer.json for answer in answers]

    return wait_for(agree, timeout_s, 0.2)
