"""Request bodies, read under a limit for each and a budget for all that are in hand."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web
from aiohttp.http import HttpProcessingError

from dkde_node import _limits as limits
from dkde_node._daemon.web.connections import connection_of
from dkde_node._daemon.web.inflating import inflater_for
from dkde_node._daemon.web.problems import HttpError
from dkde_node._errors import BusyError, LimitError

_CHUNK_BYTES = 1 << 18
_TURN_S = 0.002  # of decompression, before the event loop's other work gets a turn


class Bodies:
    def __init__(self, budget_bytes: int) -> None:
        self.free_bytes = budget_bytes

    @asynccontextmanager
    async def reading(self, request: web.Request, limit_bytes: int) -> AsyncIterator[bytes]:
        """The whole body, decompressed. It counts against the budget until the block ends."""
        if (request.content_length or 0) > limit_bytes:
            raise _too_large(limit_bytes)
        body = _Body(self, limit_bytes)
        try:
            yield await body.read(request)
        finally:
            self.free_bytes += body.size_bytes


class _Body:
    def __init__(self, budget: Bodies, limit_bytes: int) -> None:
        self.size_bytes = 0
        self._budget = budget
        self._limit_bytes = limit_bytes
        self._pieces: list[bytes] = []

    async def read(self, request: web.Request) -> bytes:
        try:
            async with asyncio.timeout(limits.MAX_BODY_WAIT_S):
                await self._gather(request)
            return b"".join(self._pieces)
        except TimeoutError:
            detail = f"the body did not arrive within {limits.MAX_BODY_WAIT_S} s; send less at once"
            raise HttpError(HTTPStatus.REQUEST_TIMEOUT, detail) from None
        finally:
            self._pieces.clear()

    async def _gather(self, request: web.Request) -> None:
        inflater = inflater_for(request)
        if inflater is None:
            while chunk := await _next_chunk(request):
                self._keep(chunk)
            return
        now = asyncio.get_running_loop().time
        sent_bytes, turn_ends_at = 0, now() + _TURN_S
        while chunk := await _next_chunk(request):
            sent_bytes += len(chunk)
            if sent_bytes > self._limit_bytes:
                raise _too_large(self._limit_bytes)
            for piece in inflater.pieces(chunk):
                self._keep(piece)
                if now() > turn_ends_at:
                    await asyncio.sleep(0)
                    turn_ends_at = now() + _TURN_S
        inflater.finish()

    def _keep(self, piece: bytes) -> None:
        if self.size_bytes + len(piece) > self._limit_bytes:
            raise _too_large(self._limit_bytes)
        if len(piece) > self._budget.free_bytes:
            raise BusyError("too many large requests are in hand; try again shortly")
        self._budget.free_bytes -= len(piece)
        self.size_bytes += len(piece)
        if piece:
            self._pieces.append(piece)


async def _next_chunk(request: web.Request) -> bytes:
    connection = connection_of(request)
    connection.mark_waiting_for_client()
    try:
        return await request.content.read(_CHUNK_BYTES)
    except (web.RequestPayloadError, HttpProcessingError, OSError):
        detail = "the body was cut short, or its chunks are malformed"
        raise HttpError(HTTPStatus.BAD_REQUEST, detail) from None
    finally:
        connection.mark_working()


def _too_large(limit_bytes: int) -> LimitError:
    return LimitError(
        f"the body, once decompressed, is over this route's limit of {limit_bytes:,} bytes; "
        "split it into several requests"
    )
