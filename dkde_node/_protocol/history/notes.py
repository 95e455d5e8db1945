"""What two nodes tell each other to bring their histories level. Both directions look alike."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dkde_node._model.oddity import Report
from dkde_node._protocol.history.blocks import Block, Erasures, Head, Loss
from dkde_node._protocol.history.callers import Caller


class Want(NamedTuple):
    block: int  # its mark
    first: int  # of its parts


class Page(NamedTuple):
    """Some parts of a block."""

    want: Want
    block: Block | None  # with just those parts; None if the node no longer has it
    parts: int = 0  # in all
    edition: int = 0  # changes when its parts do, as when slices widen


@dataclass(frozen=True, slots=True, eq=False)
class Note:
    has: tuple[int, ...] | None = None  # the marks of all that the sender's history holds
    opens: bool = False  # the sender wants the same in return
    heads: tuple[Head, ...] = ()  # this and the next three answer `has`
    reports: tuple[Report, ...] = ()
    erasures: Erasures = field(default_factory=dict)
    losses: tuple[Loss, ...] = ()
    want: Want | None = None
    page: Page | None = None
    callers: tuple[Caller, ...] = ()  # they answer `has` too

    def __bool__(self) -> bool:
        told = self.heads or self.reports or self.erasures or self.losses or self.callers
        return bool(told) or any(part is not None for part in (self.has, self.want, self.page))
