"""Accept connections under a limit, closing the longest idle one to make room for a new one.

Otherwise idle clients could use up the process's files, and it could neither gossip nor commit.
"""

from __future__ import annotations

import asyncio
import resource
import socket
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._daemon.tls import Certificates

_ACCEPTS_AT_ONCE = 16
_GRACE_S = 0.25  # for a new connection to send its request
_PAUSE_S = 0.02  # until the next try, when no connection can give way

# In the order in which they fell quiet. A dict, so that any one can be taken out at once.
_Queue = dict["InboundConnection", None]


class InboundConnection(web.RequestHandler):
    """It is idle, or its request waits for the client, or the node is working for it."""

    def __init__(self, owner: Connections, server: web.Server, accepted: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(
            server,
            loop=loop,
            access_log=None,  # type: ignore[arg-type]  # as aiohttp documents it
            max_line_size=limits.MAX_URL_BYTES,
            keepalive_timeout=limits.MAX_IDLE_CONNECTION_S,
            auto_decompress=False,  # aiohttp would take half of a gzipped body for the whole
        )
        self.opened_at = loop.time()
        self._owner = owner
        self._socket = accepted
        self._queue = owner.idle
        self._queue[self] = owner.open[self] = None

    def mark_working(self) -> None:
        self._queue.pop(self, None)

    def mark_idle(self) -> None:
        self._join(self._owner.idle)

    def mark_waiting_for_client(self) -> None:
        self._join(self._owner.waiting)

    def _join(self, queue: _Queue) -> None:
        self._queue.pop(self, None)
        if self in self._owner.open:
            self._queue, queue[self] = queue, None

    def cut(self) -> None:
        """Through the socket, since there is no transport until a TLS handshake has ended."""
        self.forget()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def forget(self) -> None:
        self._queue.pop(self, None)
        self._owner.open.pop(self, None)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.forget()
        super().connection_lost(exc)


def connection_of(request: web.Request) -> InboundConnection:
    return request.protocol  # type: ignore[return-value]  # `cast` is a call, in every request


class Connections:
    def __init__(
        self,
        server: web.Server,
        listeners: list[socket.socket],
        certificates: Certificates,
        warn: Callable[[str], None],
    ) -> None:
        self.open: _Queue = {}
        self.idle: _Queue = {}  # with no request, or with only a part of its headers
        self.waiting: _Queue = {}  # for more of a body, or for an answer to be read
        self._server = server
        self._listeners = listeners
        self._certificates = certificates
        self._warn = warn
        self._most = limits.MAX_TLS_CONNECTIONS if certificates.serving else limits.MAX_CONNECTIONS
        self._loop = asyncio.get_running_loop()
        self._starting: set[asyncio.Task[None]] = set()
        self._resuming: asyncio.TimerHandle | None = None

    def start(self) -> None:
        _raise_limit_of_files(2 * self._most)
        for listener in self._listeners:
            listener.setblocking(False)
        self._watch_listeners()

    def stop(self) -> None:
        """Refuse new connections. Those that have begun are the server's to finish."""
        if self._resuming is not None:
            self._resuming.cancel()
        for listener in self._listeners:
            self._loop.remove_reader(listener)
            listener.close()
        for task in self._starting:
            task.cancel()

    def _watch_listeners(self) -> None:
        for listener in self._listeners:
            self._loop.add_reader(listener, self._accept, listener)

    def _pause(self) -> None:
        """New connections wait in the system's backlog meanwhile."""
        for listener in self._listeners:
            self._loop.remove_reader(listener)
        self._resuming = self._loop.call_later(_PAUSE_S, self._watch_listeners)

    def _accept(self, listener: socket.socket) -> None:
        limit = self._limit()
        for _ in range(_ACCEPTS_AT_ONCE):
            full = len(self.open) >= limit
            spare = self._spare() if full else None
            if full and spare is None:
                self._pause()
                return
            try:
                accepted, _ = listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as error:  # out of files or memory, though under the limit
                self._warn(f"a connection cannot be accepted: {error.strerror}")
                if spare := self._spare():
                    spare.cut()
                self._pause()
                return
            if spare is not None:
                spare.cut()
                self._warn(self._crowded(limit))
            connection = InboundConnection(self, self._server, accepted)
            task = self._loop.create_task(self._begin(connection, accepted))
            self._starting.add(task)
            task.add_done_callback(self._starting.discard)

    async def _begin(self, connection: InboundConnection, accepted: socket.socket) -> None:
        try:
            await self._loop.connect_accepted_socket(
                lambda: connection, accepted, ssl=self._certificates.serving
            )
        except OSError:  # the TLS handshake failed, or took too long
            connection.forget()

    def _limit(self) -> int:
        """A quarter of the files is kept for calls to peers, the database and imports."""
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        return self._most if files == resource.RLIM_INFINITY else min(self._most, files * 3 // 4)

    def _spare(self) -> InboundConnection | None:
        """From the longer queue, so that a flood of one kind displaces only its own kind."""
        queue = max(self.idle, self.waiting, key=len)
        quietest = next(iter(queue), None)
        # If that one is still new, wait for it: the next in line may be in busy use.
        is_spare = quietest is not None and quietest.opened_at <= self._loop.time() - _GRACE_S
        return quietest if is_spare else None

    def _crowded(self, limit: int) -> str:
        remedy = ", or raise the limit of open files (ulimit -n)" if limit < self._most else ""
        return (
            f"{limit:,} connections are open, which is the limit, so idle ones are being closed; "
            f"find the client that leaves them open{remedy}"
        )


def _raise_limit_of_files(wanted: int) -> None:
    """The usual soft limit of 1,024 is there for `select`, which the node does not use."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    granted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < granted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (granted, hard))
