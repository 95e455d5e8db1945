"""The one writer of a node's holdings. A change is answered, and seen, only after its commit.

Changes run one after another on a thread, so none stalls the event loop and no two race. Those that
queue up meanwhile share one commit.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from dkde_node import _limits as limits
from dkde_node._api.shapes.operations import Receipt
from dkde_node._daemon import clock
from dkde_node._daemon.storage.store import Store
from dkde_node._daemon.workers import refuse_past_limit
from dkde_node._errors import StorageError
from dkde_node._holdings.holdings import Holdings

_Answer = TypeVar("_Answer")
Change = Callable[[Holdings], tuple[Holdings, _Answer]]


@dataclass(slots=True)
class _Job:
    change: Change[Any]
    key: bytes | None
    done: asyncio.Future[Any]
    answer: Any = None
    error: Exception | None = None


class Keeper:
    def __init__(
        self, store: Store | None, holdings: Holdings, receipts: dict[bytes, Receipt]
    ) -> None:
        self.holdings = holdings
        self.fault: str | None = None  # why the last commit failed
        self._store = store
        self._receipts = OrderedDict(receipts)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="writer")
        self._queue: list[_Job] = []
        self._draining: asyncio.Task[None] | None = None

    @property
    def durable(self) -> bool:
        return self._store is not None

    async def apply(self, change: Change[_Answer], key: bytes | None = None) -> _Answer:
        """With the key of an earlier change, return that one's answer and change nothing."""
        refuse_past_limit(len(self._queue), "writes")
        done: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        self._queue.append(_Job(change, key, done))
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        return await done

    async def remember_peers(self, peers: dict[int, str]) -> None:
        if self._store is not None:
            await asyncio.wrap_future(self._thread.submit(self._store.save_peers, peers))

    async def close(self) -> None:
        """Finish the changes in hand."""
        if self._draining is not None:
            await self._draining
        self._thread.shutdown()

    async def _drain(self) -> None:
        while self._queue:
            jobs, self._queue = self._queue, []
            self.holdings = await asyncio.wrap_future(self._thread.submit(self._commit, jobs))
            for job in jobs:
                if job.done.cancelled():
                    continue
                if job.error is None:
                    job.done.set_result(job.answer)
                else:
                    job.done.set_exception(job.error)
        self._draining = None

    def _commit(self, jobs: list[_Job]) -> Holdings:
        holdings = self.holdings.at(clock.now())
        receipts: dict[bytes, Receipt] = {}
        for job in jobs:
            if job.key is not None and (job.key in receipts or job.key in self._receipts):
                job.answer = receipts.get(job.key) or self._receipts[job.key]
                continue
            try:
                holdings, job.answer = job.change(holdings)
            except Exception as error:  # it is raised again, in the task that asked
                job.error = error
            else:
                if job.key is not None:
                    receipts[job.key] = job.answer
        if self._store is not None and (holdings is not self.holdings or receipts):
            try:
                self._store.save(self.holdings, holdings, receipts)
            except StorageError as error:
                self.fault = str(error)
                for job in jobs:
                    if job.key not in self._receipts:
                        job.error = job.error or StorageError(self.fault)
                return self.holdings
            self.fault = None
        self._receipts.update(receipts)
        while len(self._receipts) > limits.MAX_IDEMPOTENCY_KEYS:
            self._receipts.popitem(last=False)
        return holdings
