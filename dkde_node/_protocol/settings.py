"""The protocol's settings. Nodes of one cluster may differ in all but the cluster's name."""

from dataclasses import dataclass, field
from typing import Literal

from dkde_node import _limits as limits
from dkde_node._density.kernels.sets import MergeCost
from dkde_node._errors import InputError
from dkde_node._model.names import check_name
from dkde_node._protocol.fitting import (
    Capacity,
    message_bytes,
    reduced,
    within,
    worthwhile_kernels,
)
from dkde_node._protocol.messages import Pace
from dkde_node._protocol.streams import USUAL_KERNELS, SharedStreams

Mixing = Literal["auto", "gossip", "gather"]


@dataclass(frozen=True, slots=True)
class ProtocolSettings:
    cluster: str = "default"
    # L. Traffic grows in proportion; the error falls with it, most in several columns.
    # None lets each message have as many as are worth their bytes.
    message_kernels: int | None = None
    # M. Costs memory and merging time, but no traffic.
    stored_kernels: int = 256
    merge_cost: MergeCost = "balanced"
    # Shorter is fresher and busier. Keep it above the round trip between nodes.
    cycle_s: float = 0.25
    # More cycles mix more nodes, or a sparser graph, and make the estimate older.
    round_cycles: int = 20
    # Rest between rounds: traffic falls in proportion, and so does freshness.
    round_interval_s: float | None = None
    # Higher keeps the fleet's last estimate on a cut-off node, but stops a shrunken fleet.
    min_nodes: int = 1
    # A larger view survives more deaths at once, and makes each swap longer.
    view_size: int = 30
    neighbours_only: bool = False
    mixing: Mixing = "auto"
    dials_out: bool = False  # as `--advertise none` declares
    # Without this, unchanged data is mixed in every round, as in the paper. For simulations.
    silence: bool = True
    capacity: Capacity = field(default_factory=Capacity)
    min_rows: int | None = None  # nothing that stands for fewer leaves the node

    def __post_init__(self) -> None:
        check_name("--cluster", self.cluster)
        if self.message_kernels is not None:
            _check("--message-kernels", self.message_kernels, 1, limits.MAX_KERNELS)
        _check("--stored-kernels", self.stored_kernels, 1, limits.MAX_KERNELS)
        _check("--cycle", self.cycle_s, limits.MIN_CYCLE_S, limits.MAX_ROUND_S)
        _check("--round-cycles", self.round_cycles, 2, limits.MAX_ROUND_S / limits.MIN_CYCLE_S)
        _check("--min-nodes", self.min_nodes, 1, limits.MAX_NODES)
        _check("--view-size", self.view_size, 2, limits.MAX_VIEW_SIZE)
        if self.min_rows is not None:
            _check("--min-rows", self.min_rows, 2, limits.MAX_MIN_ROWS)
        length_s = self.cycle_s * self.round_cycles
        _check("a round's length, --cycle times --round-cycles,", length_s, 0, limits.MAX_ROUND_S)
        if self.round_interval_s is not None:
            _check("--round-interval", self.round_interval_s, length_s, limits.MAX_ROUND_INTERVAL_S)

    @property
    def pace(self) -> Pace:
        length_s = self.cycle_s * self.round_cycles
        return Pace(length_s, self.round_interval_s or length_s)

    @property
    def sent_kernels(self) -> int:
        """A node cannot send more kernels than it keeps."""
        return min(self.message_kernels or self.stored_kernels, self.stored_kernels)

    @property
    def least_sent_kernels(self) -> int:
        """Unless L is set, it lies between this and `sent_kernels`, by the size of each message."""
        return min(self.message_kernels or USUAL_KERNELS, self.stored_kernels)

    def sendable(
        self, streams: SharedStreams, cheap_bytes: int = limits.CHEAP_GOSSIP_BYTES
    ) -> SharedStreams:
        """Reduced to L, for an exchange."""
        kernels = self.sent_kernels
        if self.message_kernels is None:
            kernels = worthwhile_kernels(streams, kernels, cheap_bytes)
        return reduced(streams, kernels, limits.MESSAGE_KERNEL_BYTES, self.merge_cost)

    def forwardable(self, streams: SharedStreams) -> SharedStreams:
        """Within the limits, and reduced to L, for the way up a tree."""
        return self.sendable(within(streams, self.capacity), limits.CHEAP_GATHER_BYTES)

    def fetchable(self, streams: SharedStreams) -> SharedStreams:
        """An estimate goes whole unless L is set, so that all who take it serve the same."""
        return reduced(streams, self.sent_kernels, limits.MESSAGE_KERNEL_BYTES, self.merge_cost)

    def message_bytes(self, streams: SharedStreams) -> int:
        return message_bytes(streams, self.sent_kernels)

    def storable(self, streams: SharedStreams) -> SharedStreams:
        """Within the limits, and reduced to M."""
        kept = within(streams, self.capacity)
        return reduced(kept, self.stored_kernels, limits.MIXING_KERNEL_BYTES, self.merge_cost)


def _check(what: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"{what} must be between {least:g} and {most:g}, not {value}")
