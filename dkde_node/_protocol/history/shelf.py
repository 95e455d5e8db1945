"""What the protocol needs of the place where a node keeps its history."""

from collections.abc import Callable
from types import MappingProxyType
from typing import Protocol

from dkde_node._protocol.history.blocks import Disowned
from dkde_node._protocol.history.history import Arrival, History
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.streams import SharedStreams


class Shelf(Protocol):
    @property
    def name(self) -> str:
        """The node's."""

    @property
    def history(self) -> History: ...

    @property
    def outbox(self) -> Outbox:
        """A batch is among the sealed ones only once it is stored as such."""

    @property
    def disowned(self) -> Disowned:
        """The streams that were deleted on this node, and are still in the history."""

    @property
    def is_busy(self) -> bool:
        """Whether some arrival is not in `history` yet."""

    @property
    def is_recording(self) -> bool:
        """Whether this node has taken rows of a stream with history of late."""

    def wall(self) -> float:
        """Unix time, by this node's own clock."""

    def take(self, arrival: Arrival) -> None: ...

    def with_windows(self, own: SharedStreams) -> SharedStreams:
        """With the current rows of the streams that have history, as gossip must carry them."""


class BareShelf:
    """Of a simulated node that has no stream with history. It keeps nothing."""

    name, history, outbox = "node", History(), Outbox()
    disowned: Disowned = MappingProxyType({})
    is_busy = is_recording = False

    def __init__(self, wall: Callable[[], float]) -> None:
        self._wall = wall

    def wall(self) -> float:
        return self._wall()

    def take(self, arrival: Arrival) -> None:
        return

    def with_windows(self, own: SharedStreams) -> SharedStreams:
        return own
