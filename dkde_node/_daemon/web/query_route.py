"""One query's route. A cheap answer is given at once; any other is worked out on a thread."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._api.answers.subject import QueriedStream, Subject, Subjects
from dkde_node._api.queries import Query, grid_csv
from dkde_node._api.shapes.parameters import GridParameters
from dkde_node._api.shapes.point_tables import reading_of
from dkde_node._api.shapes.queries import GridAnswer
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.first_release import is_first_release
from dkde_node._daemon.web.point_bodies import points_in
from dkde_node._daemon.web.problems import answer, json_bytes
from dkde_node._daemon.web.uploads import is_table, read_upload
from dkde_node._daemon.workers import Workers
from dkde_node._model.provenance import Scope


class QueryRoute:
    def __init__(self, query: Query, daemon: Daemon, bodies: Bodies) -> None:
        self._query = query
        self._daemon = daemon
        self._bodies = bodies
        self._burst: dict[tuple[str, object], Subjects] = {}

    async def handle(self, request: web.Request) -> web.Response:
        query, daemon = self._query, self._daemon
        subjects = self._subjects(request.match_info["stream"])
        parameters = query.parse_parameters(request.query.items())
        if query.name in ("summary", "snapshot") and is_first_release(request):
            subjects = partial(_plain, subjects)
        if query.body is not None:
            async with self._bodies.reading(request, limits.MAX_REQUEST_BYTES) as body:
                workers = daemon.bulk_queries if len(body) > limits.MIB else daemon.queries
                job = partial(self._json, subjects, parameters, body)
                if query.takes_tables and is_table(
                    body, request.content_type, reading_of(parameters)
                ):
                    job = partial(self._of_table, subjects, parameters, body, request)
                return json_bytes(await _queued(request, workers, job))
        if query.is_quick(subjects, parameters, None):
            return answer(query.run(subjects, parameters, None))
        if isinstance(parameters, GridParameters) and (
            parameters.format == "csv" or request.headers.get("Accept", "").startswith("text/csv")
        ):
            table = await _queued(request, daemon.queries, partial(self._csv, subjects, parameters))
            return web.Response(body=table, content_type="text/csv", charset="utf-8")
        job = partial(self._json, subjects, parameters, b"")
        return json_bytes(await _queued(request, daemon.queries, job))

    def _subjects(self, name: str) -> Subjects:
        """Requests that the loop takes in one turn had all come before it, so share one state."""
        key = name, self._daemon.keeper.holdings
        if key not in self._burst:
            if not self._burst:
                asyncio.get_running_loop().call_soon(self._burst.clear)
            self._burst[key] = self._daemon.catalog.subjects(name)
        return self._burst[key]

    def _json(self, subjects: Subjects, parameters: msgspec.Struct, body: bytes) -> bytes:
        return msgspec.json.encode(
            self._query.run(subjects, parameters, self._query.parse_body(body))
        )

    def _of_table(
        self, subjects: Subjects, parameters: Any, body: bytes, request: web.Request
    ) -> bytes:
        assert self._query.body is not None
        upload = read_upload(body, request.content_type, request.charset, reading_of(parameters))
        points = points_in(upload, subjects(parameters.scope).stream.definition, parameters.given)
        found: Any = self._query.run(subjects, parameters, self._query.body(points))
        warnings = [*found.warnings, *upload.notes()]
        return msgspec.json.encode(msgspec.structs.replace(found, warnings=warnings))

    def _csv(self, subjects: Subjects, parameters: GridParameters) -> bytes:
        grid = self._query.run(subjects, parameters, None)
        assert isinstance(grid, GridAnswer)
        return grid_csv(grid).encode()


def _plain(subjects: Subjects, scope: Scope) -> Subject:
    subject = subjects(scope)
    own = subject.stream
    if own.definition.plain() is own.definition:
        return subject
    plain = QueriedStream(own.name, own.definition.plain(), own.summaries.complete())
    return subject._replace(stream=plain)


async def _queued(request: web.Request, workers: Workers, job: Callable[[], bytes]) -> bytes:
    """The job is skipped if the client gave up while it waited."""
    return await workers.run(lambda: b"" if request.transport is None else job())
