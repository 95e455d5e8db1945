"""Large answers, sent under a budget, so that clients that do not read cannot fill the memory."""

import asyncio

from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._daemon.web.connections import connection_of
from dkde_node._errors import BusyError

_CHUNK_BYTES = 1 << 16  # about what a connection buffers in any case


def large_body(response: web.StreamResponse) -> bytes | None:
    body = response.body if type(response) is web.Response else None
    return body if isinstance(body, bytes) and len(body) > _CHUNK_BYTES else None


class Sender:
    def __init__(self) -> None:
        self._unsent_bytes = 0

    async def send(
        self, request: web.Request, whole: web.StreamResponse, body: bytes
    ) -> web.StreamResponse:
        if self._unsent_bytes and self._unsent_bytes + len(body) > limits.MAX_UNSENT_BYTES:
            raise BusyError("too many large answers wait to be read; send fewer at once")
        response = web.StreamResponse(headers=whole.headers)
        response.content_length = len(body)
        self._unsent_bytes += len(body)
        try:
            async with asyncio.timeout(limits.MAX_BODY_WAIT_S):
                await response.prepare(request)
                if request.method != "HEAD":
                    for start in range(0, len(body), _CHUNK_BYTES):
                        connection_of(request).mark_waiting_for_client()
                        await response.write(body[start : start + _CHUNK_BYTES])
        except (TimeoutError, ConnectionError):
            if request.transport is not None:
                request.transport.abort()
        finally:
            self._unsent_bytes -= len(body)
        return response
