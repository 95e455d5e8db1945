"""What a gateway keeps besides its batches: where each has gone, and what it last heard."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dkde_node import _limits as limits
from dkde_node._protocol.gateways.visits import Outlook
from dkde_node._protocol.messages import Identity


class Card(NamedTuple):
    cluster: str
    id: int
    name: str
    interval_s: float
    piece_bytes: int = limits.PIECE_BYTES


class Dispatch(NamedTuple):
    """It is stored before its batch is first sent. From then on the batch keeps its rows."""

    to: Identity | None  # the hub that may offer it first, until some hub has acknowledged it

    @property
    def is_delivered(self) -> bool:
        return self.to is None


DropCause = Literal["expired", "deleted"]


class Drop(NamedTuple):
    """Rows that were never delivered."""

    rows: float
    at: float


@dataclass(frozen=True, eq=False)
class Dispatches:
    by_mark: Mapping[int, Dispatch] = field(default_factory=dict)  # of the batches' covers
    outlook: Outlook | None = None  # with both its parts
    copied_at: float = 0.0  # when it took that
    called_at: float | None = None  # when the last whole call ended, by the cluster's time
    calls: int = 0
    drops: Mapping[DropCause, Drop] = field(default_factory=dict)  # the last of each cause
    # These two last for one run.
    offset_s: float = 0.0  # the time that it goes by, less its steady clock
    is_told: bool = False  # that time by a hub
