"""The protocol's hold on the history, which the keeper stores."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from dkde_node._daemon import clock
from dkde_node._daemon.background import Background
from dkde_node._daemon.local.keeper import Keeper
from dkde_node._errors import BusyError, StorageError
from dkde_node._holdings import recording
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._protocol.history.history import Arrival, History
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.streams import SharedStreams

_RETRY_S = 0.1


class KeptShelf:
    def __init__(
        self,
        name: str,
        keeper: Keeper,
        background: Background,
        surroundings: Callable[[], Surroundings],
        proven: Callable[[], float | None],
        on_stored: Callable[[], None],
    ) -> None:
        self.name = name
        self._keeper, self._background = keeper, background
        self._surroundings, self._proven, self._on_stored = surroundings, proven, on_stored
        self._arrivals: list[Arrival] = []
        self._storing: asyncio.Task[None] | None = None
        self._sealing: asyncio.Task[None] | None = None

    @property
    def history(self) -> History:
        return self._keeper.holdings.history

    @property
    def outbox(self) -> Outbox:
        return self._keeper.holdings.outbox

    @property
    def disowned(self) -> Mapping[str, float]:
        return self._keeper.holdings.disowned

    @property
    def is_busy(self) -> bool:
        return self._storing is not None

    @property
    def is_recording(self) -> bool:
        return self._keeper.holdings.is_recording

    def wall(self) -> float:
        return time.time()

    def with_windows(self, own: SharedStreams) -> SharedStreams:
        return self._keeper.holdings.at(clock.now()).with_windows(own)

    def take(self, arrival: Arrival) -> None:
        self._arrivals.append(arrival)
        if self._storing is None:
            self._storing = asyncio.create_task(self._store())

    def seal_soon(self) -> None:
        if self.outbox.open is not None and (self._sealing is None or self._sealing.done()):
            self._sealing = asyncio.create_task(self._background.attempt(self.seal))

    async def seal(self) -> None:
        with suppress(StorageError, BusyError):  # the batch stays open until the next round
            await self._keeper.apply(lambda was: (recording.sealed(was), None))

    async def settle(self) -> None:
        """Wait until all that has arrived is in the history."""
        if self._storing is not None:
            await asyncio.shield(self._storing)

    async def _store(self) -> None:
        while self._arrivals:
            await self._background.attempt(self._store_some)
        self._storing = None
        self._on_stored()

    async def _store_some(self) -> None:
        arrivals, self._arrivals = self._arrivals, []
        self._keeper.proven = self._proven()  # so that no peer's rows are stored beside a guess
        around = self._surroundings()
        try:
            await self._keeper.apply(
                lambda was: (recording.taking(was, arrivals, around), None), "upkeep"
            )
        except BusyError:
            self._arrivals[:0] = arrivals
            await asyncio.sleep(_RETRY_S)
