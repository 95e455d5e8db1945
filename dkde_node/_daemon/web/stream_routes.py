"""The routes that list, define, feed and delete streams."""

import hashlib
from functools import partial

from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._api.shapes import operations as shapes
from dkde_node._api.shapes.query_string import QueryString
from dkde_node._api.shapes.rows import decode_json
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.first_release import readable
from dkde_node._daemon.web.problems import answer
from dkde_node._daemon.web.uploads import read_upload
from dkde_node._errors import InputError
from dkde_node._model.definition import Definition

_SAMPLES_PARAMETERS = QueryString(shapes.SamplesParameters)
_DELETE_PARAMETERS = QueryString(shapes.DeleteParameters)


class StreamRoutes:
    def __init__(self, daemon: Daemon, bodies: Bodies) -> None:
        self._catalog = daemon.catalog
        self._writes = daemon.writes
        self._bodies = bodies

    async def streams(self, request: web.Request) -> web.Response:
        streams = [readable(request, stream) for stream in self._catalog.describe_all()]
        return answer(shapes.StreamList(streams))

    async def define(self, request: web.Request) -> web.Response:
        name = request.match_info["stream"]
        async with self._bodies.reading(request, limits.MAX_SMALL_REQUEST_BYTES) as body:
            await self._writes.define(name, decode_json(body, Definition))
        return answer(readable(request, self._catalog.describe(name)))

    async def delete(self, request: web.Request) -> web.Response:
        name = self._catalog.describe(request.match_info["stream"]).name
        asked = [pair for pair in request.query.items() if pair[0] == "everywhere"]
        everywhere = _DELETE_PARAMETERS.parse(asked).everywhere
        return answer(shapes.Deleted(name, await self._writes.delete(name, everywhere)))

    async def samples(self, request: web.Request) -> web.Response:
        name, key = request.match_info["stream"], _idempotency_key(request)
        parameters = _SAMPLES_PARAMETERS.parse(request.query.items())
        async with self._bodies.reading(request, limits.MAX_REQUEST_BYTES) as body:
            read = partial(read_upload, body, request.content_type, request.charset, parameters)
            return answer(await self._writes.add(name, read, key=key, replacing=parameters.replace))

    async def freeze(self, request: web.Request) -> web.Response:
        subject = self._catalog.subjects(request.match_info["stream"])("cluster")
        count = await self._writes.freeze(subject.stream, subject.provenance)
        return answer(shapes.Frozen(**subject.provenance.fields(), count=count))

    async def thaw(self, request: web.Request) -> web.Response:
        await self._writes.thaw(self._catalog.describe(request.match_info["stream"]).name)
        return answer(shapes.Status("ok"))


def _idempotency_key(request: web.Request) -> bytes | None:
    """A digest of the key and its stream: the same key on another stream is another request."""
    key = request.headers.get("Idempotency-Key")
    if not key:
        return None
    if len(key) > limits.MAX_NAME_CHARS:
        raise InputError(f"Idempotency-Key is over {limits.MAX_NAME_CHARS} characters; use a UUID")
    scoped = f"{request.match_info['stream']}\n{key}".encode(errors="surrogateescape")
    return hashlib.sha256(scoped).digest()[:16]
