"""What goes up the tree: the data of some nodes, with the list of those nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import msgspec

from dkde_node._protocol.gather.marks import Mark, id_of
from dkde_node._protocol.gather.roster import Roster
from dkde_node._protocol.history.offer import NO_OFFER, Offer
from dkde_node._protocol.streams import SharedStreams

MOST_NAMED = 16  # of the awaited nodes, and of those that have gone


class Parcel(msgspec.Struct, frozen=True):
    roster: Roster
    marks: tuple[Mark, ...]  # of every stream that any of them holds
    streams: SharedStreams  # those whose mark says that they moved
    # Its nodes may be on their way in another parcel too. So it is merged with none but at the
    # root, where it cannot drag others down with it.
    is_spare: bool = False
    awaited: tuple[tuple[int, float], ...] = ()  # living nodes that may be missing, with stakes
    gone: tuple[int, ...] = ()  # nodes that said farewell, and so are not missing
    offer: Offer = NO_OFFER

    @classmethod
    def merged(
        cls, parts: Sequence[Parcel], fit: Callable[[SharedStreams], SharedStreams]
    ) -> Parcel:
        """Of parcels that share no node. Kernels of a stream that some held back are of no use."""
        marks: dict[int, Mark] = {}
        for mark in (mark for part in parts for mark in part.marks):
            marks[mark.stream] = marks[mark.stream].plus(mark) if mark.stream in marks else mark
        moved = {stream for stream, mark in marks.items() if mark.moved}
        streams = SharedStreams.union([only(part.streams, moved.__contains__) for part in parts])
        fitted = fit(streams)
        for key in streams.by_key.keys() - fitted.by_key.keys():
            del marks[id_of(key)]
        roster, offer = (
            Roster.union([p.roster for p in parts]),
            Offer.union([p.offer for p in parts]),
        )
        whole = cls(roster, (*marks.values(),), fitted, offer=offer)
        awaited = (node for part in parts for node in part.awaited)
        return whole.naming(awaited, (node for part in parts for node in part.gone))

    def naming(self, awaited: Iterable[tuple[int, float]], gone: Iterable[int]) -> Parcel:
        """With these too, as far as there is room. The heaviest of the awaited come first."""
        left = {*self.gone, *gone}
        stakes = dict([*self.awaited, *awaited]).items()
        absent = [item for item in stakes if item[0] not in left and item[0] not in self.roster]
        absent.sort(key=lambda item: (-item[1], item[0]))
        return msgspec.structs.replace(
            self, awaited=tuple(absent[:MOST_NAMED]), gone=tuple(sorted(left)[:MOST_NAMED])
        )

    def as_spare(self) -> Parcel:
        return msgspec.structs.replace(self, is_spare=True, offer=self.offer.as_spare())

    def offering(self, offer: Offer) -> Parcel:
        return msgspec.structs.replace(self, offer=offer)


def only(streams: SharedStreams, is_wanted: Callable[[int], bool]) -> SharedStreams:
    """The streams whose ids are wanted."""
    kept = [stream for key, stream in streams.by_key.items() if is_wanted(id_of(key))]
    return streams if len(kept) == len(streams.all) else SharedStreams(kept, streams.left_out)
