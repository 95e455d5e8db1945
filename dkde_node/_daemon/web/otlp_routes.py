"""OTLP over HTTP. Its answers, and its statuses, are not those of the other routes."""

import socket
from collections.abc import Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING

from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._api.routes import OTLP_TYPES
from dkde_node._daemon.addresses import ip_of
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.guard import host_name
from dkde_node._daemon.web.problems import HttpError, diagnosis, headers_for
from dkde_node._sources.otlp import replies
from dkde_node._sources.otlp.replies import Signal

if TYPE_CHECKING:
    from dkde_node._daemon.otlp_receiver import Receiver

_PROTOBUF, _JSON = OTLP_TYPES
# A sender repeats a request only after 429, 502, 503 and 504, and 400 is its word for bad data.
_STATUSES: Mapping[HTTPStatus, HTTPStatus] = {
    HTTPStatus.UNPROCESSABLE_ENTITY: HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_TIMEOUT: HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.INSUFFICIENT_STORAGE: HTTPStatus.SERVICE_UNAVAILABLE,
}
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "Via")


class OtlpRoutes:
    def __init__(self, daemon: Daemon, bodies: Bodies) -> None:
        self._daemon = daemon
        self._bodies = bodies
        self._receiver: Receiver | None = None

    async def handle(self, signal: Signal, request: web.Request) -> web.Response:
        if request.content_type not in (*OTLP_TYPES, "application/protobuf"):
            raise HttpError(
                HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
                f"the Content-Type is {request.content_type[:100]!r}; send {_PROTOBUF} or {_JSON}",
            )
        is_json, daemon = request.content_type == _JSON, self._daemon
        async with self._bodies.reading(request, limits.MAX_REQUEST_BYTES) as body:
            receiver = self._receiver or await daemon.exports.run(self._loaded)
            rejected, message = await receiver.take(signal, body, is_json, self._is_direct(request))
        return _response(
            request, HTTPStatus.OK, replies.success(signal, is_json, rejected, message)
        )

    def _loaded(self) -> "Receiver":
        """A node that gets no OTLP never loads protobuf."""
        from dkde_node._daemon.otlp_receiver import Receiver

        self._receiver = self._receiver or Receiver(self._daemon)
        return self._receiver

    def _is_direct(self, request: web.Request) -> bool:
        """Whether the sender has named this very node."""
        if any(header in request.headers for header in _PROXY_HEADERS):
            return False
        host, settings = request.headers.get("Host", ""), self._daemon.settings
        own_host, own_port, *_ = request.get_extra_info("sockname") or ("", 0)
        name, reached = host_name(host), ip_of(own_host.removeprefix("::ffff:"))
        if reached and reached.is_loopback and not host.endswith(f":{own_port}"):
            return False  # a proxy on this machine; a container's port may be mapped to any other
        if (ip := ip_of(name)) and (ip.is_loopback or ip == reached):
            return True
        given = (address.host for address in (settings.listen, settings.advertise) if address)
        own = {own.lower() for own in ("localhost", socket.gethostname(), settings.name, *given)}
        return name in own or name.partition(".")[0] in own


def explain(request: web.Request, error: Exception) -> web.Response:
    status, detail = diagnosis(request, error)
    body = replies.failure(request.content_type == _JSON, detail.encode(errors="replace").decode())
    return _response(request, _STATUSES.get(status, status), body)


def _response(request: web.Request, status: HTTPStatus, body: bytes) -> web.Response:
    media_type = _JSON if request.content_type == _JSON else _PROTOBUF
    return web.Response(body=body, status=status, headers=headers_for(status, media_type))
