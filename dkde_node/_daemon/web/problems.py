"""Answers as JSON, and errors as RFC 9457 problem documents."""

import logging
from http import HTTPStatus

import msgspec
from aiohttp import web

from dkde_node._api.shapes.operations import Problem
from dkde_node._errors import (
    BusyError,
    ConflictError,
    InputError,
    LimitError,
    StorageError,
    UnknownStreamError,
)

_log = logging.getLogger(__name__)

_encode = msgspec.json.Encoder().encode
_JSON = {"Content-Type": "application/json", "X-Content-Type-Options": "nosniff"}

_STATUSES: dict[type[Exception], HTTPStatus] = {
    LimitError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    InputError: HTTPStatus.UNPROCESSABLE_ENTITY,
    UnknownStreamError: HTTPStatus.NOT_FOUND,
    ConflictError: HTTPStatus.CONFLICT,
    BusyError: HTTPStatus.TOO_MANY_REQUESTS,
    StorageError: HTTPStatus.INSUFFICIENT_STORAGE,
}
_EXTRA_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE: {"Accept-Encoding": "gzip, deflate"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
}


class HttpError(Exception):
    """A refusal that has to do with HTTP rather than with the data."""

    def __init__(self, status: HTTPStatus, detail: str) -> None:
        super().__init__(detail)
        self.status = status


def json_bytes(body: bytes) -> web.Response:
    return web.Response(body=body, headers=_JSON)


def answer(shape: object) -> web.Response:
    return json_bytes(_encode(shape))


def problem(status: HTTPStatus, detail: str) -> web.Response:
    # A detail may quote a request's bytes, which need not be text.
    text = detail.encode(errors="replace").decode()
    return web.Response(
        body=_encode(Problem(status.phrase, status.value, text)),
        status=status,
        headers=headers_for(status, "application/problem+json"),
    )


def headers_for(status: HTTPStatus, media_type: str) -> dict[str, str]:
    return _JSON | {"Content-Type": media_type} | _EXTRA_HEADERS.get(status, {})


def explain(request: web.Request, error: Exception) -> web.Response:
    return problem(*diagnosis(request, error))


def diagnosis(request: web.Request, error: Exception) -> tuple[HTTPStatus, str]:
    if isinstance(error, HttpError):
        return error.status, str(error)
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    _log.error("%s %r failed", request.method, request.path[:200], exc_info=error)
    return HTTPStatus.INTERNAL_SERVER_ERROR, "the node has a bug here; its log has the trace"
