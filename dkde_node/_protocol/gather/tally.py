"""What a gathered result knows of its sources, which lets a later round renew it unmoved."""

import msgspec

from dkde_node._protocol.gather.roster import Roster


class Lag(msgspec.Struct, frozen=True):
    """A stream changed on some node while the others held it back, so it is as an earlier round
    left it."""

    round: int
    nodes: int
    behind_s: float  # the time from that round's result to this one


class Entry(msgspec.Struct, frozen=True):
    stream: int
    mark: int  # of the data that its kernels stand for
    calm: int  # the rounds since it last changed, up to the number after which it stays put
    lag: Lag | None = None


class Tally(msgspec.Struct, frozen=True):
    entries: tuple[Entry, ...]
    roster_mark: int
    roster: Roster | None  # None only in a reply to a node that has it
