"""A gathered round's result: how the root makes it, and how it travels without what is known."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from dkde_node._protocol.fitting import is_cut
from dkde_node._protocol.gather.marks import Mark, OwnMarks, id_of
from dkde_node._protocol.gather.parcel import Parcel, only
from dkde_node._protocol.gather.roster import Roster
from dkde_node._protocol.gather.tally import Entry, Lag, Tally
from dkde_node._protocol.gossip.census import TOKENS
from dkde_node._protocol.messages import Fetched
from dkde_node._protocol.rounds.estimate import Estimate
from dkde_node._protocol.rounds.stakes import imbalance_of
from dkde_node._protocol.streams import COARSE, SharedStreams

CALM_ROUNDS = 3  # a stream that has not changed for so long stays put

_CENSUS_ERROR = 0.02  # of the number of nodes that gossip counts, where it is not exact


def own_parcel(
    roster: Roster, own: SharedStreams, marks: OwnMarks, held: Estimate | None, number: int
) -> Parcel:
    """A node holds a stream back if neither it nor, of late, any other node has changed it."""
    is_current = held is not None and held.round == number - 1 and held.converged
    entries = _entries(held) if is_current else {}
    calm = {stream for stream, entry in entries.items() if entry.calm >= CALM_ROUNDS}
    put = calm - {id_of(key) for key in marks.changed}
    own_marks = (Mark(id_of(key), marks.values[key], id_of(key) not in put) for key in own.by_key)
    return Parcel(roster, tuple(own_marks), only(own, lambda stream: stream not in put))


def share_missing(
    roster: Roster, awaited: dict[int, float], gone: Collection[int], last: Estimate | None
) -> float:
    """The stakes of the nodes that were in the last result, or are known to live, but are not here.

    A node that has died is thus missed once, and the next round is believed without it.
    """
    absent = {n: stake for n, stake in awaited.items() if n not in gone and n not in roster}
    if last is None:
        return sum(absent.values())
    if last.roster is not None:
        return sum((roster.lacks(last.roster, gone) | absent).values())
    short = 1 - (len(roster) + len(gone)) / last.nodes
    return max(sum(absent.values()), short - _CENSUS_ERROR * (last.nodes >= TOKENS))


def concluded(
    whole: Parcel,
    missing: float,
    held: Estimate | None,
    number: int,
    now: float,
    as_sent: Callable[[SharedStreams], SharedStreams],
) -> Estimate:
    """Each stream is renewed if its mark is as before, and else takes the kernels that moved."""
    before, entries, fresh = _entries(held), [], set()
    for mark in whole.marks:
        was = before.get(mark.stream)
        if was and was.mark == mark.value:
            entries.append(Entry(mark.stream, mark.value, min(was.calm + 1, CALM_ROUNDS)))
        elif mark.moved:
            fresh.add(mark.stream)
            entries.append(Entry(mark.stream, mark.value, calm=0))
        elif was and held:
            lag = was.lag or Lag(held.round, held.nodes, 0.0)
            behind_s = lag.behind_s + max(now - held.finished_at, 0.0)
            entries.append(Entry(mark.stream, was.mark, 0, replace(lag, behind_s=behind_s)))
        else:
            missing = 1.0  # this root has none of the kernels that the others took for known
    kept = {entry.stream for entry in entries} - fresh
    moved = as_sent(only(whole.streams, fresh.__contains__))
    unmoved = only(held.streams, kept.__contains__).all if held else ()
    remarks = [s.name + COARSE for s in unmoved if held and held.streams.lost_detail_of(s.name)]
    streams = SharedStreams([*moved.all, *unmoved], [*moved.left_out, *remarks])
    tally = Tally(tuple(entries), whole.roster.mark, whole.roster)
    return Estimate(number, now, len(whole.roster), imbalance_of(missing), streams, tally)


def marks_in(held: Estimate | None) -> tuple[int, ...]:
    """What a peer need not send to the holder of this estimate."""
    if held is None or held.tally is None:
        return ()
    return held.tally.roster_mark, *(entry.mark for entry in _entries(held).values())


def without(estimate: Estimate, known: Collection[int]) -> tuple[SharedStreams, Tally | None]:
    tally = estimate.tally
    if tally is None or not known:
        return estimate.streams, tally
    unchanged = {entry.stream for entry in _entries(estimate).values() if entry.mark in known}
    streams = only(estimate.streams, lambda stream: stream not in unchanged)
    return streams, replace(tally, roster=None) if tally.roster_mark in known else tally


def completed(reply: Fetched, held: Estimate | None, asked_at: float) -> Estimate | None:
    """None if the reply leaves out what this node no longer holds.

    Its age counts from the request, so that time on the wire never makes it fresher.
    """
    stamp, streams, tally = reply.estimate, reply.streams, reply.tally
    if tally is not None:
        if tally.roster is None:
            if held is None or held.tally is None or held.tally.roster_mark != tally.roster_mark:
                return None
            tally = replace(tally, roster=held.roster)
        before, sent = _entries(held), {id_of(key) for key in streams.by_key}
        wanted = {e.stream: e.mark for e in tally.entries if e.stream not in sent}
        if wanted and not is_cut(streams):
            if held is None or any(s not in before or before[s].mark != wanted[s] for s in wanted):
                return None
            unmoved = only(held.streams, wanted.__contains__).all
            streams = SharedStreams([*streams.all, *unmoved], streams.left_out)
    return Estimate(
        stamp.round, asked_at - stamp.age_s, stamp.nodes, stamp.imbalance, streams, tally
    )


def _entries(held: Estimate | None) -> dict[int, Entry]:
    """None of an estimate that was cut to the limits, since another cut may keep other rows."""
    if held is None or held.tally is None or is_cut(held.streams):
        return {}
    return {entry.stream: entry for entry in held.tally.entries}
