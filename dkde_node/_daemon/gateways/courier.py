"""A gateway's calls: when they are made, to which seed, and what became of the last."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import NamedTuple

from dkde_node._daemon import clock
from dkde_node._daemon.gossip.dialler import Dialler
from dkde_node._daemon.gossip.seeds import Seeds
from dkde_node._daemon.local.keeper import Keeper
from dkde_node._daemon.workers import refuse_past_limit
from dkde_node._errors import DkdeError, UnreachableError
from dkde_node._holdings import calling, delivering
from dkde_node._protocol.calls import Failure
from dkde_node._protocol.gateways.visits import Declined, Visit

_FIRST_RETRY_S = 15.0  # after a call that failed; it doubles up to the interval
_MOST_HUBS = 8  # that one call tries
_PATIENCE_S = 10.0  # for an answer, and a second more for each kB on the way
_SLOWEST_BYTES_A_SECOND = 1_000
_OUTLOOK_PATIENCE_S = 30.0


class Outcome(NamedTuple):
    hub: str
    rows: float  # that were delivered
    sent_bytes: int
    received_bytes: int


class Courier:
    def __init__(
        self,
        gateway: calling.Gateway,
        keeper: Keeper,
        seeds: Seeds,
        new_dialler: Callable[[], Dialler],
    ) -> None:
        self.fault: str | None = None  # why the last call failed
        self.has_tried = False
        self.hub: str | None = None  # that took the last whole call
        self.due_at = clock.now()
        self._gateway, self._keeper, self._seeds = gateway, keeper, seeds
        self._new_dialler = new_dialler
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._retry_s = _FIRST_RETRY_S
        self._failed_at: dict[str, float] = {}

    async def call_if_due(self) -> None:
        if clock.now() >= self.due_at and not self._turn.locked():
            try:
                await self.call()
            except DkdeError:  # `fault` tells of it
                return

    async def call(self, is_last: bool = False) -> Outcome:
        """Raises `UnreachableError` unless some hub has stored all the rows taken so far."""
        refuse_past_limit(self._waiting, "calls")
        self._waiting += 1
        try:
            async with self._turn:
                return await self._call(is_last)
        finally:
            self._waiting -= 1

    async def _call(self, is_last: bool) -> Outcome:
        interval_s, began_at = self._gateway.card.interval_s, clock.now()
        causes: list[str] = []
        rows = delivering.rows_in(delivering.waiting(self._keeper.holdings))
        try:
            async with aclosing(self._new_dialler()) as dialler:
                for address in await self._hubs(causes):
                    if cause := await self._deliver_to(address, dialler, is_last):
                        causes.append(f"{address}: {cause}")
                        self._failed_at[address] = clock.now()
                        continue
                    self.hub, self.fault, self._retry_s = address, None, _FIRST_RETRY_S
                    self.due_at = began_at + interval_s
                    return Outcome(address, rows, dialler.moved["sent"], dialler.moved["received"])
        except DkdeError as error:
            causes.append(str(error))
        finally:
            self.has_tried = True
        self.due_at = clock.now() + min(self._retry_s, interval_s)
        self._retry_s = min(2 * self._retry_s, interval_s)
        self.fault = "; ".join(causes)
        raise UnreachableError(f"no seed took the call ({self.fault}); the rows are kept")

    async def _hubs(self, causes: list[str]) -> list[str]:
        """In the order of the seeds, but one that has failed goes last."""
        await self._seeds.resolve()
        causes += self._seeds.faults
        addresses = self._seeds.spread_by(self._gateway.card.id)
        self._failed_at = {a: at for a, at in self._failed_at.items() if a in addresses}
        if not (addresses or causes):
            causes.append("no seed's name has resolved yet")
        return sorted(addresses, key=lambda a: self._failed_at.get(a, -1.0))[:_MOST_HUBS]

    async def _deliver_to(self, address: str, dialler: Dialler, is_last: bool) -> str | None:
        """Why it failed, if it did."""
        steps, answer = calling.call(self._gateway, is_last), None
        while True:
            try:
                step = steps.send(answer)
            except StopIteration:
                return None
            if not isinstance(step, Visit):
                await self._store(step)
                answer = None
                continue
            reply = await dialler.visit(address, step, _patience_s(step))
            if isinstance(reply, Failure | Declined):
                return reply.cause
            answer = reply

    async def _store(self, change: calling.Change) -> None:
        """A call frees the disk, so it may use the room that is kept for deletions."""
        await self._keeper.apply(lambda was: (change(was), None), "deletion")


def _patience_s(visit: Visit) -> float:
    size_bytes = sum(batch.size_bytes for batch in visit.batches)
    return (_OUTLOOK_PATIENCE_S if visit.closing else _PATIENCE_S) + (
        size_bytes / _SLOWEST_BYTES_A_SECOND
    )
