"""The UDP sockets on which StatsD arrives. Each has a thread that does nothing but read it."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from queue import Queue

from dkde_node import _limits as limits
from dkde_node._daemon.addresses import Address
from dkde_node._daemon.background import Background
from dkde_node._daemon.binding import bind_all
from dkde_node._daemon.statsd import draining
from dkde_node._density.kernels.backend import BACKEND
from dkde_node._errors import InputError

drain = draining.drain
if BACKEND == "native":
    with suppress(ImportError):
        import dkde_node._daemon.statsd._native as _native

        drain = _native.drain

_log = logging.getLogger(__name__)

_RECEIVE_BUFFER_BYTES = 4 * limits.MIB  # for bursts; the system may grant less
_CHUNK_BYTES = 128 * 1024  # the event loop parses about this much at a time
_GATHER_S = 0.2
# A reader sleeps for as long as this rate would take to fill the socket's buffer. Linux counts
# nearly 1 kB for the smallest packet.
_BURST_BYTES_PER_S = 100e6
_NAP_RANGE_S = 0.001, 0.05
_REST_AFTER_ERROR_S = 1.0


class _Reader:
    def __init__(
        self, bound: socket.socket, take: Callable[[bytes], None], background: Background
    ) -> None:
        self._socket, self._take, self._background = bound, take, background
        self._loop = asyncio.get_running_loop()
        # When it is full the reader waits, and what the system then drops is counted.
        self._chunks = Queue[bytes](limits.MAX_STATSD_UNPARSED_BYTES // _CHUNK_BYTES)
        self._stopping = threading.Event()
        self._stop, self._stopper = os.pipe()
        bound.setblocking(False)
        with suppress(OSError):
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        self._granted_bytes = bound.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        self._thread = threading.Thread(target=self._read, name="statsd", daemon=True)
        self._thread.start()

    async def close(self) -> None:
        """All that had arrived is handed over first."""
        self._stopping.set()
        os.close(self._stopper)
        await asyncio.to_thread(self._thread.join)
        os.close(self._stop)
        while not self._chunks.empty():
            self._take(self._chunks.get())

    def _read(self) -> None:
        shortest_s, longest_s = _NAP_RANGE_S
        nap_s = min(max(self._granted_bytes / _BURST_BYTES_PER_S, shortest_s), longest_s)
        buffer = bytearray(_CHUNK_BYTES + draining.LARGEST_DATAGRAM)
        left_bytes = self._granted_bytes  # once stopping, so that a flood cannot hold that up
        while left_bytes > 0:
            was_stopping = self._stopping.is_set()
            try:
                used = drain(self._socket.fileno(), self._stop, buffer, _GATHER_S, nap_s)
            except OSError as error:
                self._loop.call_soon_threadsafe(self._background.failed, "reading StatsD", error)
                self._stopping.wait(_REST_AFTER_ERROR_S)
                used = 0
            if used:
                self._chunks.put(bytes(memoryview(buffer)[:used]))
                self._loop.call_soon_threadsafe(self._hand_over)
            if was_stopping:
                left_bytes = left_bytes - used if used >= _CHUNK_BYTES else 0

    def _hand_over(self) -> None:
        if not self._chunks.empty():
            self._take(self._chunks.get())


@asynccontextmanager
async def receiving(
    address: Address, take: Callable[[bytes], None], background: Background
) -> AsyncIterator[list[socket.socket]]:
    """`take` gets the lines of every address of the name, on the event loop."""
    try:
        sockets = bind_all(address, socket.SOCK_DGRAM)
    except OSError as error:
        raise InputError(f"cannot take StatsD on {address}: {error.strerror}") from None
    async with AsyncExitStack() as stack:
        for bound in sockets:
            stack.enter_context(bound)
            stack.push_async_callback(_Reader(bound, take, background).close)
            _log.info("taking StatsD on %s", Address(*bound.getsockname()[:2]))
        yield sockets
