"""The routes on which the messages of peers and of gateways arrive."""

from collections.abc import Callable
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._daemon import clock
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gateways.hub import Hub
from dkde_node._daemon.gossip import envelope, signing
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.problems import HttpError
from dkde_node._protocol.wire import codec

_Message = TypeVar("_Message")


class GossipRoute:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._hub = Hub(daemon)
        self._bodies = Bodies(limits.MAX_BUFFERED_MESSAGE_BYTES)

    async def handle(self, request: web.Request) -> web.Response:
        daemon = self._daemon
        message, key = await self._read(request, codec.decode_request)
        if own_end := request.get_extra_info("sockname"):
            daemon.advertised.reached_at(own_end[0])
            daemon.node.address = str(daemon.advertised.address)
        reply = codec.encode(daemon.driver.answer(message), message.header.speaks)
        return self._answer(request, reply, key)

    async def handle_visit(self, request: web.Request) -> web.Response:
        visit, key = await self._read(request, codec.decode_visit)
        return self._answer(request, codec.encode_visit(await self._hub.answer(visit)), key)

    async def _read(
        self, request: web.Request, decode: Callable[[bytes], _Message]
    ) -> tuple[_Message, bytes | None]:
        """With the key that has signed it."""
        daemon, signature = self._daemon, request.headers.get(signing.HEADER)
        if "Origin" in request.headers:
            raise HttpError(HTTPStatus.FORBIDDEN, "a web page is no peer")
        if (signature is None) != (daemon.keys is None):
            raise self._refusal(request, HTTPStatus.UNAUTHORIZED, envelope.UNKNOWN_KEY)
        if daemon.settings.sync_interval_s is not None:
            raise HttpError(HTTPStatus.CONFLICT, envelope.IS_A_GATEWAY)
        async with self._bodies.reading(request, limits.MAX_MESSAGE_BYTES) as body:
            daemon.traffic["received"] += len(body)
            key = None
            if daemon.keys is not None and signature is not None:
                key = signing.signer_of(daemon.keys.secrets, body, signature)
                if key is None:
                    raise self._refusal(request, HTTPStatus.UNAUTHORIZED, envelope.UNKNOWN_KEY)
            try:
                return decode(body), key
            except codec.MessageError as error:
                raise self._refusal(request, HTTPStatus.BAD_REQUEST, str(error)) from None

    def _answer(self, request: web.Request, reply: bytes, key: bytes | None) -> web.Response:
        self._daemon.traffic["sent"] += len(reply)
        signature = request.headers.get(signing.HEADER)
        headers = {"Content-Type": envelope.CONTENT_TYPE}
        if key is not None and signature is not None:
            headers[signing.HEADER] = signing.sign_reply(key, signature, reply)
        return web.Response(body=reply, headers=headers)

    def _refusal(self, request: web.Request, status: HTTPStatus, cause: str) -> HttpError:
        printable = "".join(char if char.isprintable() else "?" for char in cause)
        text = f"a message from {request.remote} was turned away: {printable}"
        self._daemon.node.warn(clock.now(), f"message {status.value} {request.remote}", text)
        return HttpError(status, cause)
