"""A parent's side of one round: its children, and the parcels that it has yet to pass on."""

from dataclasses import dataclass

from dkde_node import _limits as limits
from dkde_node._protocol.gather.parcel import Parcel
from dkde_node._protocol.gather.roster import Roster
from dkde_node._protocol.messages import Candidate, Knock, Standing
from dkde_node._protocol.settings import ProtocolSettings

_MOST_CHILDREN = 8  # but for those that find no other parent
_MOST_UNMERGED = 12  # parcels: enough for a usual parent to merge once, which loses least
_MOST_SPARES = 64


@dataclass(slots=True)
class _Child:
    candidate: Candidate
    standing: Standing
    stake: float
    has_delivered: bool = False


class Collection:
    def __init__(self, settings: ProtocolSettings) -> None:
        self._settings = settings
        self._children: dict[int, _Child] = {}
        self._taken: set[int] = set()  # the marks of rosters, so that a repeat is known
        self._merged: Roster | None = None  # all that ever went into `_parts`
        self._parts: list[Parcel] = []
        self._spares: list[Parcel] = []

    def __bool__(self) -> bool:
        """Whether there is anything to pass on."""
        return bool(self._parts or self._spares)

    @property
    def awaited(self) -> dict[int, float]:
        """The children that have knocked but not delivered, with their stakes."""
        waiting = (child for child in self._children.values() if not child.has_delivered)
        return {child.candidate.id: min(child.stake, 1.0) for child in waiting}

    def knows(self, child: int) -> bool:
        return child in self._children

    def has_room(self, knock: Knock) -> bool:
        most = limits.MAX_CHILDREN if knock.insists else _MOST_CHILDREN
        return self.knows(knock.header.sender.id) or len(self._children) < most

    def admit(self, knock: Knock) -> None:
        header = knock.header
        child = _Child(Candidate(header.sender.id, header.address), knock.standing, header.stake)
        self._children.setdefault(header.sender.id, child)

    def children_before(self, standing: Standing) -> list[Candidate]:
        """Those that could be the parent of a node that stands there."""
        before = min(standing, Standing(1.0))
        return [child.candidate for child in self._children.values() if child.standing < before]

    def take(self, parcel: Parcel, child: int | None = None) -> bool:
        """False if there is no room for it."""
        if (mark := parcel.roster.mark) not in self._taken:
            merged = self._merged
            if parcel.is_spare or (merged is not None and merged.overlaps(parcel.roster)):
                if len(self._spares) >= _MOST_SPARES:
                    return False
                self._spares.append(parcel.as_spare())
            elif len(parcel.roster) + len(merged or ()) > limits.MAX_GATHERED_NODES:
                return False
            else:
                self._merged = Roster.union([merged, parcel.roster]) if merged else parcel.roster
                self._parts.append(parcel)
                if len(self._parts) > _MOST_UNMERGED:
                    self._parts = [Parcel.merged(self._parts, self._settings.storable)]
            self._taken.add(mark)
        if child is not None:
            self._children[child].has_delivered = True
        return True

    def to_pass_on(self) -> list[Parcel]:
        """All that has come since the last call: merged and reduced to L, but for the spares."""
        fit = self._settings.forwardable
        parcels = [Parcel.merged(self._parts, fit)] if self._parts else []
        parcels += [Parcel.merged([spare], fit).as_spare() for spare in self._spares]
        self._parts, self._spares = [], []
        return parcels

    def disjoint(self, also: list[Parcel]) -> list[Parcel]:
        """For a root: of all that it has, the largest parcels that count no node twice."""
        if not (self._spares or also):
            return self._parts
        chosen: list[Parcel] = []
        counted: Roster | None = None
        for parcel in sorted([*self._parts, *self._spares, *also], key=lambda p: -len(p.roster)):
            fits = len(parcel.roster) + len(counted or ()) <= limits.MAX_GATHERED_NODES
            if fits and not (counted and counted.overlaps(parcel.roster)):
                counted = Roster.union([counted, parcel.roster]) if counted else parcel.roster
                chosen.append(parcel)
        return chosen
