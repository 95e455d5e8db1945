"""HTTP on a thread of its own, so that any thread and any event loop can share one client."""

import asyncio
import os
import threading
import weakref
from concurrent.futures import Future

import aiohttp

from dkde_node._client.calls import RouteCall
from dkde_node._client.operation import Awaiting, Blocking
from dkde_node._client.transport import Transport


class _Worker:
    def __init__(self) -> None:
        self.process = os.getpid()
        self._loop = asyncio.new_event_loop()
        self._session: aiohttp.ClientSession | None = None
        self._thread = threading.Thread(target=self._work, name="dkde-client", daemon=True)
        self._thread.start()

    def submit(self, transport: Transport, call: RouteCall) -> Future[object]:
        return asyncio.run_coroutine_threadsafe(self._send(transport, call), self._loop)

    def stop(self) -> None:
        if self.process != os.getpid():  # after a fork, the sockets are the parent's
            return
        self._loop.call_soon_threadsafe(self._loop.stop)
        if threading.current_thread() is not self._thread:  # the collector may run anywhere
            self._thread.join()

    async def _send(self, transport: Transport, call: RouteCall) -> object:
        self._session = self._session or aiohttp.ClientSession()
        return await transport.send(self._session, call)

    def _work(self) -> None:
        self._loop.run_forever()
        self._loop.run_until_complete(self._finish())
        self._loop.close()

    async def _finish(self) -> None:
        calls = asyncio.all_tasks() - {asyncio.current_task()}
        for call in calls:
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)
        if self._session is not None:
            await self._session.close()


class Connection:
    """It opens at the first call, and closes when asked, when dropped, or at exit."""

    def __init__(self, transport: Transport) -> None:
        self.url = transport.url
        self._transport = transport
        self._lock = threading.Lock()
        self._open: tuple[_Worker, weakref.finalize[[], Connection]] | None = None

    def submit(self, call: RouteCall) -> Future[object]:
        with self._lock:
            if self._open is None or self._open[0].process != os.getpid():
                worker = _Worker()
                self._open = worker, weakref.finalize(self, worker.stop)
            return self._open[0].submit(self._transport, call)

    def close(self) -> None:
        with self._lock:
            was, self._open = self._open, None
        if was is not None:
            was[1]()


class BlockingRemote(Blocking):
    _connection: Connection

    def _answer(self, call: RouteCall) -> object:
        future = self._connection.submit(call)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C, the call must not go on retrying


class AwaitingRemote(Awaiting):
    _connection: Connection

    async def _answer(self, call: RouteCall) -> object:
        return await asyncio.wrap_future(self._connection.submit(call))
