"""A hub, and eleven nodes on another network whose one way out is a router that masquerades."""

import os

import numpy as np
import pytest

from tests.deploy.containers import ON_THE_ENGINE, SECRET_OPTIONS, Network, inspect
from tests.support.nodes import settled, wait_for
from tests.support.tools import require, run, unavailable

pytestmark = ON_THE_ENGINE

SERVE = "serve", *SECRET_OPTIONS

GATE = "169.254.9.1"  # the router, as each leaf sees it


def pid_of(container):
    return inspect(container.name)["State"]["Pid"]


def within(container, *command, **options):
    return run("nsenter", "--target", pid_of(container), "--net", *command, **options)


def plug(leaf, router, port, hub):
    """By a cable of its own, since Docker lets no packet for elsewhere cross a private network."""
    on_router = (
        f"link add {port} type veth peer name uplink netns {pid_of(leaf)}\nlink set {port} up\n"
        f"address add {GATE}/32 dev {port}\nroute add {leaf.ip} dev {port}\n"
    )
    within(router, "ip", "-batch", "-", input=on_router)
    on_leaf = f"link set uplink up\nroute add {hub.ip} via {GATE} dev uplink onlink src {leaf.ip}\n"
    within(leaf, "ip", "-batch", "-", input=on_leaf)


def test_nodes_behind_nat_agree_with_their_hub_though_one_holds_most_rows(image, tmp_path_factory):
    require("nft", "nsenter", "ip")
    if os.geteuid():
        unavailable("only root can set a container's routes")
    secrets = tmp_path_factory.mktemp("secrets")
    with Network(image, secrets) as outside, Network(image, secrets) as site:
        outside.token = site.token  # the folder holds the secrets that were written last
        hub = outside.start(*SERVE)
        router = outside.start(
            "infinity", options=["--entrypoint=sleep", "--sysctl=net.ipv4.ip_forward=1"]
        )
        masquerade = (
            "table ip gate { chain out { type nat hook postrouting priority 100; "
            f"ip daddr {hub.ip} masquerade; }}; }}\n"
        )
        within(router, "nft", "--file", "-", input=masquerade)
        # Some are told that they only dial out, and the others must find it out.
        told = [["--advertise=none"] * (number % 2) for number in range(11)]
        leaves = [site.start(*SERVE, f"--seed={hub.address}", *option) for option in told]
        for number, leaf in enumerate(leaves):
            plug(leaf, router, f"port{number}", hub)

        nodes, rng = [hub, *leaves], np.random.default_rng(0)
        parts = [rng.normal(at, 1, 8800 if at == 5 else 200) for at in range(12)]
        for node, rows in zip(nodes, parts, strict=True):
            node.wait_until_serving().push(rows)
        wait_for(lambda: all(leaf.get("/v1/node")["dials_out"] for leaf in leaves), 120)
        summaries = settled(nodes, 11_000, timeout_s=120)
        print(f"\ncounts: {sorted({summary['count'] for summary in summaries})}")
        assert all(summary["converged"] for summary in summaries)
        median = leaves[0].query("/quantiles", q=0.5)["values"]
        assert median == pytest.approx([np.median(np.concatenate(parts))], rel=0.01)
        assert [
            bool(option) or "only dials out" in leaf.warnings
            for leaf, option in zip(leaves, told, strict=True)
        ] == [True] * 11
        assert not hub.get("/v1/node")["dials_out"]
