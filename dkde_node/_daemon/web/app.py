"""Bind the table of routes to their handlers, each behind the guard."""

from functools import cache, partial

from aiohttp import web
from aiohttp.typedefs import Handler

from dkde_node import _limits as limits
from dkde_node._api import openapi
from dkde_node._api.queries import QUERIES
from dkde_node._api.routes import OTLP_PATHS, ROUTES
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gossip import envelope
from dkde_node._daemon.web import dashboard, otlp_routes
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.connections import connection_of
from dkde_node._daemon.web.gateway_routes import GatewayRoutes
from dkde_node._daemon.web.gossip_route import GossipRoute
from dkde_node._daemon.web.guard import Guard
from dkde_node._daemon.web.metrics import MetricsRoute
from dkde_node._daemon.web.node_routes import NodeRoutes
from dkde_node._daemon.web.problems import answer, explain
from dkde_node._daemon.web.query_route import QueryRoute
from dkde_node._daemon.web.routing import PATTERNS, Routes
from dkde_node._daemon.web.sending import Sender, large_body
from dkde_node._daemon.web.stream_routes import StreamRoutes

_schema = cache(openapi.document)


def make_app(daemon: Daemon) -> web.Application:
    guard, routes, sender = Guard(daemon.settings, daemon.tokens), _routes(daemon), Sender()

    async def handle(request: web.Request) -> web.StreamResponse:
        connection = connection_of(request)
        connection.mark_working()
        try:
            handler, access = routes.find(request)
            if access is not None:
                guard.check(request, access)
            whole = await handler(request)
            body = large_body(whole)
            return whole if body is None else await sender.send(request, whole, body)
        except Exception as error:
            is_otlp = request.path in OTLP_PATHS
            response = (otlp_routes.explain if is_otlp else explain)(request, error)
            # Its frames hold the request's body, in cycles that are collected only much later.
            error.__traceback__ = error.__context__ = error.__cause__ = None
            return response
        finally:
            connection.mark_idle()

    app = web.Application()
    for pattern in PATTERNS:
        app.router.add_route("*", pattern, handle)
    return app


def _routes(daemon: Daemon) -> Routes:
    routes, handlers = Routes(), _handlers(daemon)
    for route in ROUTES:
        routes.add(route.method, route.path, handlers[route.name], route.access)
    routes.add("GET", "/openapi.json", _openapi, "read")
    for path, page in dashboard.pages():
        routes.add("GET", path, page, "open")
    gossip = GossipRoute(daemon)
    routes.add("POST", envelope.PATH, gossip.handle, None)
    routes.add("POST", envelope.GATEWAY_PATH, gossip.handle_visit, None)
    return routes


def _handlers(daemon: Daemon) -> dict[str, Handler]:
    bodies = Bodies(limits.MAX_BUFFERED_BYTES)
    node, streams = NodeRoutes(daemon, bodies), StreamRoutes(daemon, bodies)
    otlp, gateways = otlp_routes.OtlpRoutes(daemon, bodies), GatewayRoutes(daemon, bodies)
    return {
        **{name: QueryRoute(query, daemon, bodies).handle for name, query in QUERIES.items()},
        "metrics": MetricsRoute(daemon).handle,
        "health": node.health,
        "readiness": node.readiness,
        "node": node.node,
        "peers": node.peers,
        "join": node.join,
        "leave": node.leave,
        "sync": gateways.sync,
        "gateways": gateways.gateways,
        "retire": gateways.retire,
        "audit": node.audit,
        "streams": streams.streams,
        "define": streams.define,
        "delete": streams.delete,
        "samples": streams.samples,
        "freeze": streams.freeze,
        "thaw": streams.thaw,
        "otlp_metrics": partial(otlp.handle, "metrics"),
        "otlp_traces": partial(otlp.handle, "traces"),
    }


async def _openapi(request: web.Request) -> web.Response:
    return answer(_schema())
