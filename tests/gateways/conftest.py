import itertools

import pytest

from tests.support.nodes import wait_for


@pytest.fixture
def gateway_to(cluster, tmp_path):
    """Starts a gateway, and waits for its first call to end. After that it calls only if told."""
    numbers = itertools.count()

    def start(*seeds, name=None, interval_s=3600, options=(), **more):
        name = name or f"gw{next(numbers)}"
        gateway = cluster.start(
            *("--sync-interval", interval_s, "--name", name, "--data-dir", tmp_path / name),
            *("--seed", ",".join(seed.address for seed in seeds), *options),
            **more,
        )
        wait_for(lambda: gateway.get("/v1/node")["calls"]["next_in_s"] > 0)
        return gateway

    return start
