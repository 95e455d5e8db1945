"""Threads for work that would stall the event loop, behind a bounded queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from dkde_node import _limits as limits
from dkde_node._errors import BusyError

_Result = TypeVar("_Result")


class Workers:
    def __init__(self, jobs: str, threads: int) -> None:
        self._jobs = jobs
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=jobs)
        self._waiting = 0

    async def run(self, job: Callable[[], _Result]) -> _Result:
        refuse_past_limit(self._waiting, self._jobs)
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._pool, job)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


def refuse_past_limit(waiting: int, jobs: str) -> None:
    if waiting >= limits.MAX_WAITING_JOBS:
        raise BusyError(
            f"{waiting} {jobs} are waiting, which is the limit; send fewer at once, and try again"
        )
