"""What a node reports when it has far more of its rows in some range than the others have."""

from functools import cached_property

import msgspec

from dkde_node._model.marks import mark_of


class Oddity(msgspec.Struct, frozen=True):
    """Among the rows with the label, or with the tag's value, or else among all of them."""

    column: str
    label: str | None
    tag: tuple[str, str] | None
    distance: float  # between the two shares: 0 to 1
    count: float  # of the node's own rows
    others_count: float
    lower: float | None  # the range of values, in the column's own units
    upper: float | None
    share: float  # of the node's own rows in it
    others_share: float


class Report(msgspec.Struct, frozen=True, dict=True):
    """One spell in which a node's rows of a stream were odd. The times are the cluster's."""

    node: int
    name: str
    stream: str
    since: float
    seen_at: float  # a later report of the same spell replaces this one
    expires_at: float
    has_ended: bool
    oddities: tuple[Oddity, ...]  # the oddest first

    @cached_property
    def mark(self) -> int:
        return mark_of(msgspec.msgpack.encode((self.node, self.stream, self.since, self.seen_at)))

    @property
    def distance(self) -> float:
        return self.oddities[0].distance
