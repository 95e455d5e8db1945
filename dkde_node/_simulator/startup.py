"""Bring up a cluster whose nodes all enter one round together, each on a beat of its own."""

from collections.abc import Sequence

import numpy as np

from dkde_node._protocol.rounds.succession import Contribution
from dkde_node._protocol.streams import SharedStreams
from dkde_node._simulator.host import Host
from dkde_node._simulator.network import Network
from dkde_node._simulator.topologies import Peers


def start_hosts(
    network: Network, data: Sequence[SharedStreams | Contribution], rng: np.random.Generator
) -> list[Host]:
    """Start the hosts at random moments of one cycle. In lockstep, every exchange would overlap."""
    cycle_s, hosts = network.settings.cycle_s, []
    start = network.now
    for own, moment in zip(data, np.sort(rng.random(len(data))).tolist(), strict=True):
        network.clock.run_to(start + moment * cycle_s)
        hosts.append(network.add(own))
    network.clock.run_to(start + cycle_s)
    return hosts


def introduce(network: Network, hosts: list[Host], peers: Peers) -> None:
    """Fill the views, so that gossip runs at full pace from the next cycle."""
    for host, numbers in zip(hosts, peers, strict=True):
        for peer in (hosts[number] for number in numbers):
            host.node.membership.view.meet(network.now, peer.node.identity, peer.address)
