"""What a change to the holdings must know besides them: the time, and the cluster's streams."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from dkde_node._holdings.slices import Sizing
from dkde_node._protocol.history.callers import Callers
from dkde_node._protocol.history.history import History
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import SharedStream, SharedStreams


@dataclass(frozen=True, slots=True)
class Surroundings:
    now: float
    sizing: Sizing
    period_s: float
    heard: tuple[SharedStreams, ...] = ()  # the estimate, the running round and the history
    # Lately deleted here. What is still heard of them may be no more than this node's own echo.
    deleted: Collection[str] = ()
    offset_s: float = 0.0  # the cluster's time, less `now`
    callers: Callers = field(default_factory=Callers)

    @property
    def time(self) -> float:
        return self.now + self.offset_s

    @classmethod
    def of(
        cls,
        status: NodeStatus,
        sizing: Sizing,
        deleted: Collection[str] = (),
        history: History | None = None,
    ) -> Self:
        heard = status.heard if status.peers or status.is_gateway else ()  # else only itself
        if history is not None and history.blocks:
            heard = *heard, history.streams
        offset_s, callers = status.time - status.now, history.callers if history else Callers()
        return cls(status.now, sizing, status.pace.period_s, heard, deleted, offset_s, callers)

    def variants(self, name: str) -> list[SharedStream]:
        """The cluster's definitions of a name: the newest first, and among equals the heaviest."""
        found = [stream for streams in self.heard for stream in streams.named(name)]
        return sorted(found, key=lambda stream: -stream.revision)
