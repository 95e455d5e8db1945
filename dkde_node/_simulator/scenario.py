"""What to simulate. A scenario that cannot run is refused as it is made, in its options' names."""

from dataclasses import dataclass, field, replace

import numpy as np

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._model.definition import BandwidthRule
from dkde_node._protocol.rounds.timing import Round
from dkde_node._protocol.settings import Mixing, ProtocolSettings
from dkde_node._simulator import topologies
from dkde_node._simulator.links import Conditions
from dkde_node._simulator.topologies import Peers, Topology

_NODE_BYTES = 60_000  # a node without kernels: its view, its calls in flight, its generator
_HELD_MESSAGES = 8  # a node's cached replies


@dataclass(frozen=True, slots=True)
class Faults:
    """Shares of the nodes. The first three strike before every cycle, the next two for good."""

    crash: float = 0.0
    leave: float = 0.0
    churn: float = 0.0  # crash, and start again at once
    one_way: float = 0.0  # send, but receive nothing
    firewalled: float = 0.0  # call out, but cannot be called
    partition: tuple[int, int] | None = None  # the first and last cycle spent in two halves

    def __post_init__(self) -> None:
        _check_share("--crash", self.crash)
        _check_share("--leave", self.leave)
        _check_share("--churn", self.churn)
        _check_share("--one-way", self.one_way)
        _check_share("--firewalled", self.firewalled)
        _check_share("--crash, --leave and --churn together", self.crash + self.leave + self.churn)
        _check_share("--one-way and --firewalled together", self.one_way + self.firewalled)


@dataclass(frozen=True, slots=True)
class Scenario:
    nodes: int
    cycles: int
    random_seed: int = 0
    protocol: ProtocolSettings = field(default_factory=ProtocolSettings)
    topology: Topology = "sampling"
    radius: float | None = None  # of the geometric topology
    conditions: Conditions = field(default_factory=Conditions)
    faults: Faults = field(default_factory=Faults)
    mixing: Mixing = "gossip"
    bandwidth: BandwidthRule | float = "auto"
    measured_nodes: int = 1000  # in a larger cluster, KL is measured on a sample of this many

    def __post_init__(self) -> None:
        check_range("--nodes", self.nodes, 2, limits.MAX_SIMULATED_NODES)
        check_range("--cycles", self.cycles, 1, limits.MAX_SIMULATED_CYCLES)
        check_range("--measured-nodes", self.measured_nodes, 1, limits.MAX_SIMULATED_NODES)
        length_s = self._round_cycles * self.protocol.cycle_s
        check_range(
            "the round's seconds, from --cycles and --cycle,", length_s, 0, limits.MAX_ROUND_S
        )
        if not isinstance(self.bandwidth, str):
            check_range(
                "--bandwidth", self.bandwidth, 1 / limits.MAX_MAGNITUDE, limits.MAX_MAGNITUDE
            )
        if self.radius is not None:
            if self.topology != "geometric":
                raise InputError("--radius applies to --topology geometric only")
            check_range("--radius", self.radius, 1e-6, 2)
        if self.mixing != "gossip":
            check_range("--nodes, for gathering,", self.nodes, 2, limits.MAX_SIMULATED_ROSTER)
        self._check_links()
        self._check_faults()

    @property
    def settings(self) -> ProtocolSettings:
        """Each node's settings: one round outlasts the run."""
        fixed = self.topology != "sampling"
        return replace(
            self.protocol,
            round_cycles=self._round_cycles,
            neighbours_only=fixed,
            mixing=self.mixing,
        )

    def peers(self, rng: np.random.Generator) -> Peers:
        match self.topology:
            case "sampling":
                return topologies.random_views(self.nodes, self.protocol.view_size, rng)
            case "ring":
                return topologies.ring(self.nodes)
            case "grid":
                return topologies.grid(self.nodes)
            case "geometric":
                return topologies.geometric(self.nodes, self.radius, rng)

    def check_size(self, rows: int, columns: int, labels: int) -> None:
        check_range("the number of rows", rows, 1, limits.MAX_SIMULATED_ROWS)
        check_range("the number of columns", columns, 1, limits.MAX_COLUMNS)
        check_range("the number of labels", labels, 0, limits.MAX_LABELS)
        stored, sent = self.protocol.stored_kernels, self.protocol.sent_kernels
        kernels = min(rows, max(labels, 1) * stored)
        kernels += _HELD_MESSAGES * min(rows, max(labels, 1) * sent)
        needed = self.nodes * (_NODE_BYTES + kernels * 8 * (1 + columns + columns**2))
        if needed > limits.MAX_SIMULATED_BYTES:
            raise LimitError(
                f"the nodes would take about {needed / 2**30:.0f} GiB of memory, and the limit is "
                f"{limits.MAX_SIMULATED_BYTES / 2**30:.0f} GiB; lower --nodes, -L or -M"
            )

    @property
    def _round_cycles(self) -> int:
        """One more than the run, for the cycle in which the nodes start."""
        return max(self.cycles + 1, self.protocol.round_cycles)

    def _check_links(self) -> None:
        link, pace = self.conditions, self.settings.pace
        _check_share("--loss", max(link.request_loss, link.reply_loss))
        check_range("--duplication", link.duplication, 0, 1)
        check_range("--delay", link.delay_s, 0, limits.MAX_ROUND_S)
        check_range("--jitter", link.jitter_s, 0, limits.MAX_ROUND_S)
        patience_s = Round(1, 0, pace, pace, late=False).patience_s
        if 2 * link.delay_s >= patience_s:
            raise InputError(
                f"with --delay {link.delay_s:g}, a round trip outlasts the {patience_s:g} s that "
                "an exchange may take, so none would finish; raise --cycle or lower --delay"
            )

    def _check_faults(self) -> None:
        faults = self.faults
        if self.nodes * (1 - faults.crash - faults.leave) ** self.cycles < 1:
            raise InputError(
                f"at this rate of --crash and --leave, none of the {self.nodes} nodes lasts "
                f"{self.cycles} cycles; lower the rate or --cycles"
            )
        if faults.partition and not 1 <= faults.partition[0] <= faults.partition[1] <= self.cycles:
            raise InputError(
                f"--partition takes a first and a last cycle, in order, from 1 to {self.cycles}"
            )


def check_range(what: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{what} must be between {least:,} and {most:,}, not {value:,}")


def _check_share(what: str, value: float) -> None:
    if not 0 <= value < 1:
        raise InputError(f"{what} must be at least 0 and under 1 (0.05 is 5%), not {value:g}")
