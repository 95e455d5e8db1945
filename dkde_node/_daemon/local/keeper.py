"""The one writer of a node's holdings. A change is answered, and seen, only after its commit.

Changes run one after another on a thread, so none stalls the event loop and no two race. Those that
queue up meanwhile share one commit.
"""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, Literal, NamedTuple, TypeVar

from dkde_node import _limits as limits
from dkde_node._daemon import clock
from dkde_node._daemon.storage.contents import Contents
from dkde_node._daemon.storage.store import Store
from dkde_node._daemon.workers import refuse_past_limit
from dkde_node._errors import StorageError
from dkde_node._holdings.holdings import Holdings
from dkde_node._model.acknowledgement import Acknowledgement

_Answer = TypeVar("_Answer")
Change = Callable[[Holdings], tuple[Holdings, _Answer]]
# A write fails if it cannot be stored. A deletion is stored even on a full disk. Upkeep, which
# nobody waits for, takes effect either way, and is stored as soon as it can be.
Kind = Literal["write", "deletion", "upkeep"]

_RETRY_S = 2.0  # between tries to store upkeep


class Keyed(NamedTuple):
    key: bytes
    check_repeat: Callable[[Acknowledgement], None]  # raises if this is another request


@dataclass(slots=True)
class _Job:
    change: Change[Any]
    kind: Kind
    keyed: Keyed | None
    done: asyncio.Future[Any]
    answer: Any = None
    error: Exception | None = None
    is_repeat: bool = False


class Keeper:
    def __init__(self, store: Store | None, contents: Contents) -> None:
        self.fault: str | None = None  # why the last commit failed
        self.peers = contents.peers  # stored with the next commit
        self.proven = contents.proven  # likewise
        # From when a commit also makes what the next round will ask for, and when that begins.
        self.round_is_near = math.inf, math.inf
        self._store = store
        self._acknowledged = OrderedDict(contents.acknowledged)
        self._contents = replace(contents, acknowledged=self._acknowledged)
        self._failed_at = -math.inf
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="writer")
        self._queue: list[_Job] = []
        self._draining: asyncio.Task[None] | None = None

    @property
    def holdings(self) -> Holdings:
        return self._contents.holdings

    @property
    def durable(self) -> bool:
        return self._store is not None

    @property
    def loss(self) -> str | None:
        return self._store.loss if self._store else None

    def store_at_start(self) -> None:
        """A node whose disk is full still starts, unless it has yet to make its database."""
        self._store_upkeep()
        if self._store is not None and not self._store.exists:
            raise StorageError(self.fault)

    async def apply(
        self, change: Change[_Answer], kind: Kind = "write", keyed: Keyed | None = None
    ) -> _Answer:
        """With the key of an earlier change, return that one's answer and change nothing."""
        refuse_past_limit(len(self._queue), "writes")
        done: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        self._queue.append(_Job(change, kind, keyed, done))
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        return await done

    async def close(self) -> None:
        """Finish the changes in hand."""
        if self._draining is not None:
            await self._draining
        self._failed_at = -math.inf
        self._thread.submit(self._store_upkeep).result()
        self._thread.shutdown()

    async def _drain(self) -> None:
        try:
            while self._queue:
                jobs = list(takewhile(lambda job: job.kind == self._queue[0].kind, self._queue))
                del self._queue[: len(jobs)]
                failure = None
                try:
                    await asyncio.wrap_future(self._thread.submit(self._commit, jobs))
                except Exception as error:  # it is raised again, in each task that asked
                    failure = error
                for job in jobs:
                    _finish(job, failure)
        finally:
            self._draining = None

    def _commit(self, jobs: list[_Job]) -> None:
        holdings = _up_to_date(self.holdings)
        fresh: dict[bytes, Acknowledgement] = {}
        for job in jobs:
            try:
                holdings = self._run(job, holdings, fresh)
            except Exception as error:  # likewise
                job.error = error
        near_from, begins_at = self.round_is_near
        if near_from <= clock.now() < begins_at:
            holdings.shared()
        else:
            holdings.prepare()
        new = replace(self._contents, holdings=holdings, peers=self.peers, proven=self.proven)
        if jobs[0].kind == "upkeep":
            self._contents = new
            self._store_upkeep()
            return
        if fresh or not self._is_stored(new):
            self._save(new, fresh, frees=jobs[0].kind == "deletion")
        self._contents = new
        self._acknowledged.update(fresh)
        while len(self._acknowledged) > limits.MAX_IDEMPOTENCY_KEYS:
            self._acknowledged.popitem(last=False)

    def _run(self, job: _Job, holdings: Holdings, fresh: dict[bytes, Acknowledgement]) -> Holdings:
        keyed = job.keyed
        if keyed and (earlier := fresh.get(keyed.key) or self._acknowledged.get(keyed.key)):
            keyed.check_repeat(earlier)
            in_place = self._store is None or self._store.is_in_place
            job.answer, job.is_repeat = earlier, in_place and keyed.key not in fresh
            return holdings
        holdings, job.answer = job.change(holdings)
        if keyed:
            fresh[keyed.key] = job.answer
        return holdings

    def _is_stored(self, contents: Contents) -> bool:
        if self._store is None:
            return True
        stored = self._store.stored
        same = (stored.identity, stored.peers) == (contents.identity, contents.peers)
        return same and stored.holdings is contents.holdings and self._store.is_in_place

    def _store_upkeep(self) -> None:
        if not self._is_stored(self._contents) and clock.now() > self._failed_at + _RETRY_S:
            with suppress(StorageError):  # `fault` tells of it
                self._save(self._contents, {}, frees=False)

    def _save(self, new: Contents, fresh: Mapping[bytes, Acknowledgement], frees: bool) -> None:
        if self._store is None:
            return
        try:
            self._store.save(new, fresh, frees=frees)
        except StorageError as error:
            self.fault, self._failed_at = str(error), clock.now()
            raise
        self.fault = None


def _up_to_date(holdings: Holdings) -> Holdings:
    return holdings.by_wall_clock(clock.wall_offset_s()).at(clock.now())


def _finish(job: _Job, failure: Exception | None) -> None:
    """The repeat of a request that is stored needs no commit, so it outlives a failed one."""
    if job.done.cancelled():
        return
    if error := job.error or (None if job.is_repeat else failure):
        job.done.set_exception(error)
    else:
        job.done.set_result(job.answer)
