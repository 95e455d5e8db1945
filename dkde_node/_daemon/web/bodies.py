"""Request bodies, read under a limit for each and a budget for all that are in hand."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web
from aiohttp.http import HttpProcessingError

from dkde_node import _limits as limits
from dkde_node._daemon.web.problems import HttpError
from dkde_node._errors import BusyError, LimitError

_CHUNK_BYTES = 1 << 18


class Bodies:
    def __init__(self, budget_bytes: int) -> None:
        self._free_bytes = budget_bytes

    @asynccontextmanager
    async def reading(self, request: web.Request, limit_bytes: int) -> AsyncIterator[bytes]:
        """The decompressed body. It counts against the budget until the block ends."""
        if (request.content_length or 0) > limit_bytes:
            raise _too_large(limit_bytes)
        chunks: list[bytes] = []
        size = 0
        try:
            async with asyncio.timeout(limits.MAX_BODY_WAIT_S):
                while chunk := await _next_chunk(request):
                    if size + len(chunk) > limit_bytes:
                        raise _too_large(limit_bytes)
                    if len(chunk) > self._free_bytes:
                        raise BusyError("too many large requests are in hand; try again shortly")
                    self._free_bytes -= len(chunk)
                    size += len(chunk)
                    chunks.append(chunk)
            body = b"".join(chunks)
            chunks.clear()
            yield body
        except TimeoutError:
            detail = f"the body did not arrive within {limits.MAX_BODY_WAIT_S} s; send less at once"
            raise HttpError(HTTPStatus.REQUEST_TIMEOUT, detail) from None
        finally:
            self._free_bytes += size


async def _next_chunk(request: web.Request) -> bytes:
    try:
        return await request.content.read(_CHUNK_BYTES)
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        detail = "the body was cut short, or does not match its Content-Encoding"
        raise HttpError(HTTPStatus.BAD_REQUEST, detail) from None


def _too_large(limit_bytes: int) -> LimitError:
    return LimitError(
        f"the body, once decompressed, is over this route's limit of {limit_bytes:,} bytes; "
        "split it into several requests"
    )
