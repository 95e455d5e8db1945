"""The UDP sockets on which StatsD arrives."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

from dkde_node import _limits as limits
from dkde_node._daemon.addresses import Address
from dkde_node._daemon.binding import bind_all
from dkde_node._errors import InputError

_log = logging.getLogger(__name__)

_RECEIVE_BUFFER_BYTES = 4 * limits.MIB  # for bursts; the system may grant less


@asynccontextmanager
async def receiving(address: Address, protocol: asyncio.DatagramProtocol) -> AsyncIterator[None]:
    """The one protocol gets the packets of every address of the name."""
    try:
        sockets = bind_all(address, socket.SOCK_DGRAM)
    except OSError as error:
        raise InputError(f"cannot take StatsD on {address}: {error.strerror}") from None
    loop = asyncio.get_running_loop()
    with ExitStack() as transports:
        for bound in sockets:
            with suppress(OSError):
                bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
            transport, _ = await loop.create_datagram_endpoint(lambda: protocol, sock=bound)
            transports.callback(transport.close)
            _log.info("taking StatsD on %s", Address(*bound.getsockname()[:2]))
        yield
