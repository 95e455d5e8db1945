"""What nodes say to each other. The types carry the bounds, so a decoded message can be trusted.

Every conversation is one request and one reply:

    Greeting -> Greeted     swap half a view
    Exchange -> Exchanged   swap half the mass
    Fetch    -> Fetched     copy the peer's estimate
    Farewell -> Greeted     say that this node is leaving

Any request may get a `Refusal`, which promises that it was not applied.
"""

from __future__ import annotations

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from dkde_node import _limits as limits
from dkde_node._model.names import Name
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.streams import SharedStreams

Id = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
RoundNumber = Annotated[int, Meta(ge=0, le=limits.MAX_ROUND_NUMBER)]
Seconds = Annotated[float, Meta(ge=0, le=1e10)]
Address = Annotated[
    str,
    Meta(
        max_length=limits.MAX_ADDRESS_CHARS,
        pattern=r"^(https://)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}\Z",
    ),
]


class _Part(msgspec.Struct, frozen=True, array_like=True):
    """Encoded as an array. A decoder skips extra items at the end, so fields can be appended."""


class Identity(_Part, frozen=True):
    id: Id
    incarnation: Id  # how often the node has started under this id


class Descriptor(_Part, frozen=True):
    identity: Identity
    address: Address
    age_ms: Annotated[int, Meta(ge=0, le=1 << 40)]  # since anyone heard from the node itself


class Pace(_Part, frozen=True):
    length_s: Annotated[float, Meta(ge=2 * limits.MIN_CYCLE_S, le=limits.MAX_ROUND_S)]
    period_s: Annotated[float, Meta(le=limits.MAX_ROUND_INTERVAL_S)]  # from start to start

    def __post_init__(self) -> None:
        if not self.length_s <= self.period_s:
            raise ValueError("a round's period is shorter than its length")

    def slower(self, other: Pace) -> Pace:
        if self == other:
            return self
        return Pace(max(self.length_s, other.length_s), max(self.period_s, other.period_s))


class Clock(_Part, frozen=True):
    """Where the sender stands in its round. No wall-clock time is ever compared."""

    number: RoundNumber
    age_s: Seconds
    pace: Pace
    slowest: Pace  # configured on any node heard of in this round; the next round's pace

    def __post_init__(self) -> None:
        if self.age_s > self.pace.period_s:
            raise ValueError("a round is older than its period")


class Header(_Part, frozen=True):
    cluster: Name
    sender: Identity
    address: Address
    configured: Pace
    clock: Clock


class Stamp(_Part, frozen=True):
    """Enough about an estimate to decide whether to fetch it."""

    round: RoundNumber
    age_s: Seconds
    nodes: Annotated[int, Meta(ge=1, le=limits.MAX_NODES)]
    imbalance: Annotated[float, Meta(ge=0, le=1)]


Descriptors = Annotated[tuple[Descriptor, ...], Meta(max_length=limits.MAX_VIEW_SIZE)]
Reason = Literal["other-cluster", "other-node", "other-round", "leaving", "busy", "no-estimate"]


class Greeting(_Part, frozen=True, tag=1):
    header: Header
    view: Descriptors


class Greeted(_Part, frozen=True, tag=2):
    header: Header
    view: Descriptors
    estimate: Stamp | None


class Exchange(_Part, frozen=True, tag=3):
    header: Header
    to: Identity  # so that a copy sent to another node, or to this one restarted, moves nothing
    id: Id
    mass: Mass
    final: bool  # the caller is leaving: this is all its mass, and it wants none back


class Exchanged(_Part, frozen=True, tag=4):
    header: Header
    mass: Mass


class Fetch(_Part, frozen=True, tag=5):
    header: Header


class Fetched(_Part, frozen=True, tag=6):
    header: Header
    estimate: Stamp
    streams: SharedStreams


class Farewell(_Part, frozen=True, tag=7):
    header: Header


class Refusal(_Part, frozen=True, tag=8):
    header: Header
    reason: Reason


Request = Greeting | Exchange | Fetch | Farewell
Reply = Greeted | Exchanged | Fetched | Refusal
