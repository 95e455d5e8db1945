"""One query's route. A cheap answer is given at once; any other is worked out on a thread."""

from functools import partial

import msgspec
from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._api.queries import Query, grid_csv
from dkde_node._api.query_shapes import GridAnswer, GridParameters
from dkde_node._api.view import Views
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.problems import answer, json_bytes


class QueryRoute:
    def __init__(self, query: Query, daemon: Daemon, bodies: Bodies) -> None:
        self._query = query
        self._daemon = daemon
        self._bodies = bodies

    async def handle(self, request: web.Request) -> web.Response:
        query, daemon = self._query, self._daemon
        views = daemon.catalog.views(request.match_info["stream"])
        parameters = query.parse_parameters(request.query.items())
        if query.body is not None:
            async with self._bodies.reading(request, limits.MAX_REQUEST_BYTES) as body:
                workers = daemon.bulk_queries if len(body) > limits.MIB else daemon.queries
                return json_bytes(
                    await workers.run(partial(self._json, request, views, parameters, body))
                )
        if query.is_quick(views, parameters, None):
            return answer(query.run(views, parameters, None))
        if isinstance(parameters, GridParameters) and (
            parameters.format == "csv" or request.headers.get("Accept", "").startswith("text/csv")
        ):
            text = await daemon.queries.run(partial(self._csv, views, parameters))
            return web.Response(text=text, content_type="text/csv")
        return json_bytes(
            await daemon.queries.run(partial(self._json, request, views, parameters, b""))
        )

    def _json(
        self, request: web.Request, views: Views, parameters: msgspec.Struct, body: bytes
    ) -> bytes:
        if request.transport is None:  # the client gave up while the query waited
            return b""
        return msgspec.json.encode(self._query.run(views, parameters, self._query.parse_body(body)))

    def _csv(self, views: Views, parameters: GridParameters) -> str:
        grid = self._query.run(views, parameters, None)
        assert isinstance(grid, GridAnswer)
        return grid_csv(grid)
