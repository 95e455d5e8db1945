"""What a gateway and a hub say to each other. A call is a few visits, each of which is answered.

    1. What has become of these batches?    Their fates, and who answers, and the time.
    2. Take these batches.                  They are stored.
    3. That was all.                        The cluster's estimate, if it has changed.

A visit may be repeated, to any hub, and changes nothing the second time.
"""

from collections.abc import Mapping
from enum import IntEnum

from msgspec import Struct

from dkde_node._model.provenance import Provenance
from dkde_node._protocol.history.blocks import Block, Erasures
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.messages import Identity
from dkde_node._protocol.streams import SharedStreams


class Fate(IntEnum):
    UNKNOWN = 0
    STORED = 1  # on this hub alone, so the gateway keeps it too
    IN_HISTORY = 2


class Closing(Struct, frozen=True):
    name: str
    interval_s: float
    ahead_s: float  # the gateway's own clock, of the hub's
    is_last: bool  # it will not call again under this id
    calls: int  # that it has made before
    has: tuple[int, int]  # the marks of its outlook


class Visit(Struct, frozen=True):
    cluster: str
    gateway: int
    streams: tuple[str, ...] = ()  # that it holds or delivers
    awaited: tuple[Cover, ...] = ()
    batches: tuple[Block, ...] = ()
    # The one run of one hub that may offer these batches first. For any other they are retries.
    to: Identity | None = None
    closing: Closing | None = None


class Gloss(Struct, frozen=True):
    """What a hub's answers about one stream come with."""

    provenance: Provenance
    span: tuple[float, float] | None
    warnings: tuple[str, ...]
    has_tags: bool  # false if the series were too many, and are pooled by label


class Outlook(Struct, frozen=True):
    """The cluster as a gateway sees it. A hub leaves out each part whose mark the gateway has."""

    marks: tuple[int, int]  # of the next two
    declarations: SharedStreams | None  # of all the streams
    estimates: SharedStreams | None  # of some
    glosses: Mapping[str, Gloss]  # of those


class Visited(Struct, frozen=True):
    hub: Identity
    time: float
    passed_at: float | None  # a time that has surely come; None if `time` may well be wrong
    fates: tuple[Fate, ...]  # of the awaited batches
    erasures: Erasures  # of the visit's streams
    outlook: Outlook | None = None


class Declined(Struct, frozen=True):
    cause: str
