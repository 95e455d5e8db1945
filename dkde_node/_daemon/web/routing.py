"""Find a request's handler with one look-up, so that no route is slower than another.

aiohttp's router would try the routes of a stream one after the other.
"""

from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web
from aiohttp.typedefs import Handler

from dkde_node._api.routes import STREAM, Access
from dkde_node._daemon.web.problems import problem

# All that aiohttp's router is given: it takes out the stream's name, if there is one.
PATTERNS = (STREAM + "{after_stream:(?:/.*)?}", r"/{path:[\s\S]*}")


class Endpoint(NamedTuple):
    handler: Handler
    access: Access | None  # None where the guard has no say


class Routes:
    def __init__(self) -> None:
        self._by_path: dict[str, dict[str, Endpoint]] = {}

    def add(self, method: str, path: str, handler: Handler, access: Access | None) -> None:
        for taken in ("GET", "HEAD") if method == "GET" else (method,):
            self._by_path.setdefault(path, {})[taken] = Endpoint(handler, access)

    def find(self, request: web.Request) -> Endpoint:
        after_stream = request.match_info.get("after_stream")
        if after_stream is not None:
            methods = self._by_path.get(STREAM + after_stream)
        else:
            path = request.rel_url.path_safe
            methods = None if path.startswith(STREAM) else self._by_path.get(path)
        if methods is None:
            return Endpoint(_no_route, None)
        return methods.get(request.method) or Endpoint(partial(_no_method, sorted(methods)), None)


async def _no_route(request: web.Request) -> web.Response:
    detail = f"there is no route {request.path[:200]}; /openapi.json lists them all"
    return problem(HTTPStatus.NOT_FOUND, detail)


async def _no_method(methods: list[str], request: web.Request) -> web.Response:
    allowed = ", ".join(methods)
    detail = f"{request.path[:200]} takes {allowed}, not {request.method}"
    response = problem(HTTPStatus.METHOD_NOT_ALLOWED, detail)
    response.headers["Allow"] = allowed
    return response
