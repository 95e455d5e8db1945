"""What nodes say to each other. How it is spelled in bytes is the business of `wire/`.

Every conversation is one request and one reply:

    Greeting -> Greeted     swap half a view
    Exchange -> Exchanged   swap half the mass
    Fetch    -> Fetched     copy the peer's estimate
    Farewell -> Greeted     say that this node is leaving

Any request may get a `Refusal`, which promises that it was not applied.
"""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.streams import SharedStreams

Versions = tuple[int, ...]  # of the wire format
FIRST_VERSION: Versions = (1,)  # every node reads it, so it is what a stranger is greeted in


class Identity(Struct, frozen=True):
    id: int
    incarnation: int  # how often the node has started under this id


class Descriptor(Struct, frozen=True):
    identity: Identity
    address: str
    age_ms: int  # since anyone heard from the node itself


class Pace(Struct, frozen=True):
    length_s: float
    period_s: float  # from start to start

    def __post_init__(self) -> None:
        if not self.length_s <= self.period_s:
            raise ValueError("a round's period is shorter than its length")

    def slower(self, other: Pace) -> Pace:
        if self == other:
            return self
        return Pace(max(self.length_s, other.length_s), max(self.period_s, other.period_s))

    def within(self, slowest: Pace, age_s: float = 0.0) -> Pace:
        """No slower than `slowest`, but for the part of a round of this age that has passed."""
        if self == slowest:
            return self
        return Pace(
            min(self.length_s, max(slowest.length_s, age_s)),
            min(self.period_s, max(slowest.period_s, age_s)),
        )


class Sighting(Struct, frozen=True):
    """Some node was set to this pace, and alive that long ago."""

    pace: Pace
    age_s: float


class Clock(Struct, frozen=True):
    """Where the sender stands in its round. No wall-clock time is ever compared."""

    number: int
    age_s: float
    pace: Pace
    slowest: Pace  # configured on any node heard of in this round; the next round's pace

    def __post_init__(self) -> None:
        if self.age_s > self.pace.period_s:
            raise ValueError("a round is older than its period")


class Header(Struct, frozen=True):
    cluster: str
    sender: Identity
    address: str
    configured: Pace
    clock: Clock
    speaks: Versions = FIRST_VERSION


class Stamp(Struct, frozen=True):
    """Enough about an estimate to decide whether to fetch it."""

    round: int
    age_s: float
    nodes: int
    imbalance: float


Reason = Literal["other-cluster", "other-node", "other-round", "leaving", "busy", "no-estimate"]


class Greeting(Struct, frozen=True):
    header: Header
    view: tuple[Descriptor, ...]


class Greeted(Struct, frozen=True):
    header: Header
    view: tuple[Descriptor, ...]
    estimate: Stamp | None
    sightings: tuple[Sighting, ...] = ()  # of paces slower than the sender's own


class Exchange(Struct, frozen=True):
    header: Header
    to: Identity  # so that a copy sent to another node, or to this one restarted, moves nothing
    id: int
    mass: Mass
    final: bool  # the caller is leaving: this is all its mass, and it wants none back


class Exchanged(Struct, frozen=True):
    header: Header
    mass: Mass


class Fetch(Struct, frozen=True):
    header: Header


class Fetched(Struct, frozen=True):
    header: Header
    estimate: Stamp
    streams: SharedStreams


class Farewell(Struct, frozen=True):
    header: Header


class Refusal(Struct, frozen=True):
    header: Header
    reason: Reason


Request = Greeting | Exchange | Fetch | Farewell
Reply = Greeted | Exchanged | Fetched | Refusal
