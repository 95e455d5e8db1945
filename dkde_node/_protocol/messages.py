"""What nodes say to each other. How it is spelled in bytes is the business of `wire/`.

Every conversation is one request and one reply:

    Greeting -> Greeted     swap half a view
    Exchange -> Exchanged   swap half the mass
    Fetch    -> Fetched     copy the peer's estimate
    Farewell -> Greeted     say that this node is leaving
    Knock    -> Accepted    ask to be the peer's child in a gathered round, or be `Referred`
    HandOver -> Accepted    pass a parcel up the tree
    Announce -> Accepted    tell of new definitions, where no exchange would carry them
    Sync     -> Synced      compare histories, and fetch what either lacks

Any request may get a `Refusal`, which promises that it was not applied.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Literal

from msgspec import Struct

from dkde_node._protocol.gather.parcel import Parcel
from dkde_node._protocol.gather.tally import Tally
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.history.blocks import Block
from dkde_node._protocol.history.clocks import Skew
from dkde_node._protocol.history.notes import Note
from dkde_node._protocol.streams import SharedStreams

Versions = tuple[int, ...]  # of the wire format
FIRST_VERSION: Versions = (1,)  # every node reads it, so it is what a stranger is greeted in
GATHERING_VERSION = 2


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


class Way(IntEnum):
    """How a round mixes. Where nodes differ, the higher one wins."""

    QUIET = 0  # gathers, since no data has changed and there is nothing to gossip
    GOSSIP = 1
    GATHER = 2
    ONLY_GOSSIP = 3

    @property
    def gossips(self) -> bool:
        return self is Way.GOSSIP or self is Way.ONLY_GOSSIP


class Clock(Struct, frozen=True):
    """Where the sender stands in its round. Rounds never go by the wall clock."""

    number: int
    age_s: float
    pace: Pace
    slowest: Pace  # configured on any node heard of in this round; the next round's pace
    way: Way = Way.ONLY_GOSSIP  # release 0.1.0 says nothing of ways, and knows no other
    next_way: Way = Way.ONLY_GOSSIP

    def __post_init__(self) -> None:
        if self.age_s > self.pace.period_s:
            raise ValueError("a round is older than its period")


class Standing(Struct, frozen=True, order=True):
    """A node's place in a round's tree. A parent's is always lower than its child's."""

    rank: float
    hops: int = 0  # on fixed links, to the node that has that rank


class Candidate(Struct, frozen=True):
    """A node that could be a parent."""

    id: int
    address: str


class Ballot(Struct, frozen=True):
    """What the sender knows of the next round's tree."""

    candidates: tuple[Candidate, ...] = ()
    standing: Standing | None = None  # its own, if it has fixed links


class Header(Struct, frozen=True):
    cluster: str
    sender: Identity
    address: str
    configured: Pace
    clock: Clock
    speaks: Versions = FIRST_VERSION
    dials_out: bool = False  # nobody can call the sender
    stake: float = 0.0  # of the rows that this round should have from the sender
    ballot: Ballot | None = None


class Stamp(Struct, frozen=True):
    """Enough about an estimate to decide whether to fetch it."""

    round: int
    age_s: float
    nodes: int
    imbalance: float
    gathered: bool = False


Reason = Literal["other-cluster", "other-node", "other-round", "leaving", "busy", "no-estimate"]


class Greeting(Struct, frozen=True):
    header: Header
    view: tuple[Descriptor, ...]
    call_back: bool = False  # the sender wants to know whether it can be called
    skew: Skew | None = None
    wall: float | None = None  # the sender's own Unix time, if nobody can call it and ask


class Greeted(Struct, frozen=True):
    header: Header
    view: tuple[Descriptor, ...]
    estimate: Stamp | None
    sightings: tuple[Sighting, ...] = ()  # of paces slower than the sender's own
    news: SharedStreams | None = None  # as in an `Announce`
    wall: float | None = None  # the sender's own Unix time
    digest: int | None = None  # of its history
    skew: Skew | None = None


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
    has: tuple[int, ...] = ()  # marks of streams and a roster, which the reply may leave out
    of_round: int | None = None  # that round's result, published or not, in place of the estimate


class Fetched(Struct, frozen=True):
    header: Header
    estimate: Stamp
    streams: SharedStreams
    tally: Tally | None = None
    blocks: tuple[Block, ...] = ()  # that the round added to the history


class Farewell(Struct, frozen=True):
    header: Header


class Knock(Struct, frozen=True):
    header: Header
    standing: Standing
    insists: bool  # the sender has found no other parent with room


class HandOver(Struct, frozen=True):
    header: Header
    parcel: Parcel


class Announce(Struct, frozen=True):
    header: Header
    news: SharedStreams  # definitions without rows


class Sync(Struct, frozen=True):
    header: Header
    note: Note


class Synced(Struct, frozen=True):
    header: Header
    note: Note


class Accepted(Struct, frozen=True):
    header: Header


class Referred(Struct, frozen=True):
    header: Header
    others: tuple[Candidate, ...]
    is_full: bool  # it takes the child if that insists; otherwise its own standing is too poor


class Refusal(Struct, frozen=True):
    header: Header
    reason: Reason


Request = Greeting | Exchange | Fetch | Farewell | Knock | HandOver | Announce | Sync
Reply = Greeted | Exchanged | Fetched | Accepted | Referred | Synced | Refusal
