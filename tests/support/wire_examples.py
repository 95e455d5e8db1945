"""One small message of every kind. tests/fixtures/ holds them as the releases wrote them."""

import numpy as np
from msgspec.structs import replace

from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._model.oddity import Oddity, Report
from dkde_node._model.provenance import Provenance
from dkde_node._model.series import key_of
from dkde_node._protocol import messages as m
from dkde_node._protocol.gateways import visits
from dkde_node._protocol.gather.marks import Mark, id_of
from dkde_node._protocol.gather.parcel import Parcel
from dkde_node._protocol.gather.roster import Roster
from dkde_node._protocol.gather.tally import Entry, Lag, Tally
from dkde_node._protocol.gossip.census import Census
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.gossip.sample import RowToken
from dkde_node._protocol.history.blocks import Block, Erasure, Link, Loss
from dkde_node._protocol.history.callers import Caller
from dkde_node._protocol.history.clocks import Skew
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.ladder import Slot
from dkde_node._protocol.history.notes import Note, Page, Want
from dkde_node._protocol.history.offer import Offer
from dkde_node._protocol.history.parts import Part
from dkde_node._protocol.streams import SharedStream, SharedStreams


def _summary(weights, means, covariances, minimum, maximum):
    kernels = Kernels(*(np.array(part, float) for part in (weights, means, covariances)))
    return Summary(kernels, np.array(minimum, float), np.array(maximum, float), 4.5)


_COLUMNS = Column("rtt_ms", "log"), Column("load", lower=0, upper=1)
_STREAMS = SharedStreams(
    [
        SharedStream(
            "requests",
            Definition(_COLUMNS, (0.1, 0.05), window_s=300, min_kernel_weight=2),
            7,
            {
                None: _summary(
                    [1.5, 3], [[1, 0.25], [2, 0.5]], [[[0, 0], [0, 0]], [[4, 0.5], [0.5, 0.125]]],
                    [0.5, 0], [90, 1],
                ),
                "süd": _summary([2], [[3, 0.75]], [[[1, 0], [0, 0]]], [7, 0.75], [55, 0.75]),
            },
        ),
        SharedStream("wind", Definition((Column("heading", period=360),), "scott"), 0, {}),
    ],
    left_out=["zeta"],
)  # fmt: skip
_MASS = Mass(Census(0.75, 0.25, ((11, 0.5), (1 << 62, 0.25))), _STREAMS)
_CLOCK = m.Clock(2, 1.25, m.Pace(5.0, 5.0), m.Pace(5.0, 60.0))
_HEADER = m.Header("default", m.Identity(1 << 62, 3), "10.0.0.1:7420", m.Pace(5.0, 5.0), _CLOCK)
_VIEW = (
    m.Descriptor(m.Identity(21, 1), "[::1]:7421", 0),
    m.Descriptor(m.Identity(22, 2), "https://peer.example:7422", 1500),
)
_STAMP = m.Stamp(1, 1.5, 12, 0.03125)

EXAMPLES = {
    "greeting": m.Greeting(_HEADER, _VIEW),
    "greeted": m.Greeted(_HEADER, _VIEW, _STAMP),
    "exchange": m.Exchange(_HEADER, m.Identity(21, 1), 99, _MASS, final=False),
    "exchanged": m.Exchanged(_HEADER, _MASS),
    "fetch": m.Fetch(_HEADER),
    "fetched": m.Fetched(_HEADER, _STAMP, _STREAMS),
    "farewell": m.Farewell(_HEADER),
    "refusal": m.Refusal(_HEADER, "other-round"),
}

_CANDIDATES = m.Candidate(21, "[::1]:7421"), m.Candidate(23, "10.0.0.3:7420")
_GOSSIPING = replace(
    _HEADER,
    clock=replace(_CLOCK, way=m.Way.GOSSIP, next_way=m.Way.GATHER),
    speaks=(1, 2),
    stake=0.25,
    ballot=m.Ballot(_CANDIDATES, m.Standing(0.125, 3)),
)
_GATHERING = replace(_GOSSIPING, clock=replace(_GOSSIPING.clock, way=m.Way.GATHER), dials_out=True)
_SAMPLED = replace(_MASS, census=replace(_MASS.census, row_tokens=(RowToken(0.5, 0.25, 0.125),)))
_ROSTER = Roster.union([Roster.of(1 << 62, 0.25), Roster.of(5, 0)])
_REQUESTS, _WIND = map(id_of, _STREAMS.by_key)
_MARKS = Mark(_REQUESTS, 77, True), Mark(_WIND, 78, True), Mark(9, 79, False)
_ENTRIES = Entry(_REQUESTS, 77, 0), Entry(_WIND, 78, 3, Lag(1, 3, 5.0))
_NEWS = SharedStreams(stream.holding({}) for stream in _STREAMS.all)

EXAMPLES_2 = {
    "greeting": m.Greeting(_GATHERING, (), call_back=True),
    "greeted": m.Greeted(_GATHERING, _VIEW, replace(_STAMP, gathered=True), news=_NEWS),
    "exchange": m.Exchange(_GOSSIPING, m.Identity(21, 1), 99, _SAMPLED, final=False),
    "exchanged": m.Exchanged(_GOSSIPING, _SAMPLED),
    "fetch": m.Fetch(_GATHERING, (77, 78), of_round=2),
    "fetched": m.Fetched(
        _GATHERING, m.Stamp(2, 0.5, 2, 0.0, True), _STREAMS, Tally(_ENTRIES, _ROSTER.mark, _ROSTER)
    ),
    "farewell": m.Farewell(_GATHERING),
    "refusal": m.Refusal(_GATHERING, "no-estimate"),
    "knock": m.Knock(_GATHERING, m.Standing(1.5), insists=False),
    "hand-over": m.HandOver(
        _GATHERING, Parcel(_ROSTER, _MARKS, _STREAMS, False, ((6, 0.5),), (7,))
    ),
    "announce": m.Announce(_GATHERING, _NEWS),
    "accepted": m.Accepted(_GATHERING),
    "referred": m.Referred(_GATHERING, _CANDIDATES, is_full=True),
}

WALL = 1_800_000_000.0
_RECORDED = SharedStream(
    "calls", Definition(_COLUMNS, window_s=300, tags=("route", "version"), history_s=86_400), 2, {}
)
_KEYS = key_of("süd", [("route", "/cart"), ("version", "v2")]), key_of(None, [("route", "/")])
_SERIES = _RECORDED.holding(
    dict(zip(_KEYS, next(iter(_STREAMS.all)).summaries.values(), strict=True))
)
_PARTS = tuple(
    Part.of(_RECORDED, slot, _SERIES.summaries, WALL - 1, era)
    for slot, era in [(Slot(1_799_999_990_000, 10_000), 0), (Slot(1_799_996_400_000, 300_000), 9)]
)


def _block(runs, **more):
    return Block(Cover(runs), _PARTS, WALL - 1, **more)


# The first is the other half of the second, so the two fold.
OWN_BLOCK = _block({5: [(0, 2)]}, link=Link(8, 0, 2))
BLOCK = _block({5: [(2, 3), (7, 9)], 1 << 62: [(0, 1)]}, link=Link(8, 2, 2))
_RETRY = _block({6: [(4, 5)]}, is_retry=True)
_ODDITY = Oddity("rtt_ms", "süd", ("route", "/cart"), 0.5, 40, 900, 250.0, None, 0.25, 0.0)
_SKEW = Skew("web-3", -3600.0, is_outvoted=True)
_TELLING = Note(
    has=(77, 1 << 62),
    heads=(BLOCK.head, _RETRY.head),
    reports=(Report(5, "web-3", "calls", WALL - 60, WALL, WALL + 600, False, (_ODDITY,)),),
    erasures={"calls": Erasure.of(9.0), "wind": Erasure(WALL - 5, WALL - 2)},
    losses=(Loss(Cover.of(9, 3), WALL - 20, WALL - 10, WALL + 600),),
    callers=(
        Caller(31, "pump-7", WALL - 90, 900.0, -2.5, ("calls",), False, 12),
        Caller(1 << 62, "süd", WALL - 9000, 3600.0, 0.0, None, True, 0),
    ),
)
_PAGING = Note(want=Want(OWN_BLOCK.head.mark, 1), page=Page(Want(BLOCK.head.mark, 0), BLOCK, 2, 3))
_OFFER = Offer((BLOCK, _RETRY), Link(8, 4), {"wind": WALL - 5})

HISTORY_EXAMPLES = {
    "greeting": m.Greeting(_GATHERING, (), skew=_SKEW, wall=WALL - 3600),
    "greeted": m.Greeted(_GATHERING, _VIEW, None, wall=WALL - 3600, digest=77, skew=_SKEW),
    "hand-over": m.HandOver(_GATHERING, EXAMPLES_2["hand-over"].parcel.offering(_OFFER)),
    "fetched": replace(EXAMPLES_2["fetched"], blocks=(BLOCK, _RETRY)),
    "opening": m.Sync(_GATHERING, Note((77,), opens=True)),
    "telling": m.Sync(_GATHERING, _TELLING),
    "paging": m.Sync(_GATHERING, _PAGING),
    "told": m.Synced(_GATHERING, _TELLING),
    "paged": m.Synced(_GATHERING, _PAGING),
    "no such block": m.Synced(_GATHERING, Note(page=Page(Want(BLOCK.head.mark, 0), None))),
}

_HUB = m.Identity(21, 1)
_GLOSS = visits.Gloss(
    Provenance("cluster", 2, 1.5, True, 0.0, 3), (WALL - 300, WALL), ("a warning",), has_tags=True
)
_OUTLOOK = visits.Outlook(
    (77, 1 << 62), SharedStreams([_RECORDED]), SharedStreams([_SERIES]), {"calls": _GLOSS}
)
_CLOSING = visits.Closing("pump-7", 900.0, -2.5, is_last=False, calls=12, has=(77, 0))
_ERASURES = {"calls": Erasure(WALL - 5, WALL - 2)}

GATEWAY_EXAMPLES = {
    "asking": visits.Visit("default", 31, ("calls",), (BLOCK.cover, _RETRY.cover, Cover.of(31, 0))),
    "delivering": visits.Visit("default", 31, batches=(_block({31: [(0, 3)]}),), to=_HUB),
    "closing": visits.Visit("default", 31, ("calls",), closing=_CLOSING),
    "fates": visits.Visited(_HUB, WALL, WALL - 1, tuple(visits.Fate), _ERASURES),
    "outlook": visits.Visited(_HUB, WALL, None, (), {}, _OUTLOOK),
    "declined": visits.Declined("it is leaving the cluster"),
}
