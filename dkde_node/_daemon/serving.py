"""A node's life: open, listen, gossip, and leave cleanly."""

import asyncio
import asyncio.sslproto
import logging
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial

from aiohttp import web

from dkde_node._daemon import clock, statsd
from dkde_node._daemon.addresses import Address, url_of
from dkde_node._daemon.allocator import share_one_heap
from dkde_node._daemon.binding import bind_all
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gateways.daemon import GatewayDaemon
from dkde_node._daemon.hangups import Hangups
from dkde_node._daemon.journal import log_start
from dkde_node._daemon.opening import open_node
from dkde_node._daemon.settings import Settings
from dkde_node._daemon.tls import Certificates
from dkde_node._daemon.upkeep import chores
from dkde_node._daemon.web.app import make_app
from dkde_node._daemon.web.connections import Connections
from dkde_node._errors import InputError

_log = logging.getLogger(__name__)

# Together inside the ten seconds that a container is given to stop.
_LEAVE_S, _LONGEST_LEAVE_S = 2.0, 6.0
_FINISH_REQUESTS_S = 2.0
_TLS_BUFFER_BYTES = 1 << 15  # of each connection; asyncio's own 256 KiB add up in a flood
_GIL_SWITCH_S = 0.001  # a heavy query on a thread delays the event loop by this much at a time


def serve(settings: Settings) -> None:
    """Run until SIGTERM, SIGINT or a request to leave."""
    share_one_heap()
    sys.setswitchinterval(_GIL_SWITCH_S)
    asyncio.sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # while a large file loads
    with ExitStack() as resources:
        hangups = resources.enter_context(Hangups())
        certificates = Certificates(settings)
        listeners = [resources.enter_context(one) for one in _listen(settings.listen)]
        port, secure = listeners[0].getsockname()[1], certificates.serving is not None
        bound = replace(settings.listen, port=port, tls=secure)
        opened = open_node(settings, resources)

        async def run() -> None:
            kind = Daemon if settings.sync_interval_s is None else GatewayDaemon
            daemon = kind(settings, opened, bound, certificates)
            with hangups.calling(partial(_read_again, daemon)):
                await _run(daemon, listeners, bound)

        asyncio.run(run())
    _log.info("stopped")


def _listen(address: Address) -> list[socket.socket]:
    try:
        return bind_all(address, socket.SOCK_STREAM)
    except OSError as error:
        raise InputError(
            f"cannot listen on {address}: {error.strerror}; choose another --listen"
        ) from None


def _read_again(daemon: Daemon) -> None:
    for files in (daemon.keys, daemon.tokens, daemon.certificates):
        if files is not None:
            files.refresh()
    _log.info("SIGHUP: the files of secrets and certificates have been read again")


async def _run(daemon: Daemon, listeners: list[socket.socket], bound: Address) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, daemon.stopping.set)
    async with AsyncExitStack() as running:
        pools = daemon.queries, daemon.bulk_queries, daemon.scrapes, daemon.comparisons
        for workers in (*pools, daemon.exports, daemon.outlooks):
            running.callback(workers.close)
        running.push_async_callback(daemon.keeper.close)
        running.push_async_callback(daemon.driver.close)
        sources = await running.enter_async_context(AsyncExitStack())
        await sources.enter_async_context(statsd.listening(daemon))
        await running.enter_async_context(_answering(daemon, listeners))
        daemon.start()
        for chore in chores(daemon):
            running.callback(asyncio.create_task(chore).cancel)
        log_start(daemon, url_of(str(bound)))

        await daemon.stopping.wait()
        _log.info("leaving the cluster")
        await sources.aclose()
        await daemon.leave(_LEAVE_S, _LONGEST_LEAVE_S)


@asynccontextmanager
async def _answering(daemon: Daemon, listeners: list[socket.socket]) -> AsyncIterator[None]:
    def warn(text: str) -> None:
        daemon.node.warn(clock.now(), "connections", text)

    runner = web.AppRunner(make_app(daemon), shutdown_timeout=_FINISH_REQUESTS_S)
    await runner.setup()
    assert runner.server is not None
    connections = Connections(runner.server, listeners, daemon.certificates, warn)
    connections.start()
    try:
        yield
    finally:
        connections.stop()
        await runner.cleanup()
