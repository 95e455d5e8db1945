"""Bind the table of routes to their handlers, each behind the guard."""

from functools import cache

from aiohttp import web
from aiohttp.typedefs import Handler

from dkde_node import _limits as limits
from dkde_node._api import openapi
from dkde_node._api.queries import QUERIES
from dkde_node._api.routes import ROUTES, Access
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gossip import envelope
from dkde_node._daemon.web import dashboard
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.gossip_route import GossipRoute
from dkde_node._daemon.web.guard import Guard
from dkde_node._daemon.web.metrics_route import MetricsRoute
from dkde_node._daemon.web.node_routes import NodeRoutes
from dkde_node._daemon.web.problems import answer, explain, no_route
from dkde_node._daemon.web.query_route import QueryRoute
from dkde_node._daemon.web.sending import Sender, large_body
from dkde_node._daemon.web.stream_routes import StreamRoutes

_schema = cache(openapi.document)


def make_app(daemon: Daemon) -> web.Application:
    guard, handlers, sender = Guard(daemon.settings, daemon.tokens), _handlers(daemon), Sender()

    def guarded(handler: Handler, access: Access | None) -> Handler:
        """One wrapper does it all: a middleware would slow a small query by a twentieth."""

        async def handle(request: web.Request) -> web.StreamResponse:
            try:
                if access is not None:
                    guard.check(request, access)
                whole = await handler(request)
                body = large_body(whole)
                return whole if body is None else await sender.send(request, whole, body)
            except Exception as error:
                response = explain(request, error)
                # Its frames hold the request's body, in cycles that are collected only much later.
                error.__traceback__ = error.__context__ = error.__cause__ = None
                return response

        return handle

    app = web.Application()
    # The router tries a stream's routes in turn, so the queries, which are the busiest, go first.
    for route in sorted(ROUTES, key=lambda route: route.name not in ("pdf", "quantiles")):
        handler = guarded(handlers[route.name], route.access)
        app.add_routes([web.route(route.method, route.path, handler)])
    app.router.add_get("/openapi.json", guarded(_openapi, "read"))
    for path, page in dashboard.pages():
        app.router.add_get(path, guarded(page, "open"))
    app.router.add_post(envelope.PATH, guarded(GossipRoute(daemon).handle, None))
    app.router.add_route("*", r"/{path:[\s\S]*}", guarded(no_route, None))
    return app


def _handlers(daemon: Daemon) -> dict[str, Handler]:
    bodies = Bodies(limits.MAX_BUFFERED_BYTES)
    node, streams = NodeRoutes(daemon, bodies), StreamRoutes(daemon, bodies)
    return {
        **{name: QueryRoute(query, daemon, bodies).handle for name, query in QUERIES.items()},
        "metrics": MetricsRoute(daemon).handle,
        "health": node.health,
        "readiness": node.readiness,
        "node": node.node,
        "peers": node.peers,
        "join": node.join,
        "leave": node.leave,
        "streams": streams.streams,
        "define": streams.define,
        "delete": streams.delete,
        "samples": streams.samples,
        "freeze": streams.freeze,
        "thaw": streams.thaw,
    }


async def _openapi(request: web.Request) -> web.Response:
    return answer(_schema())
