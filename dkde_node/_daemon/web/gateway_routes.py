"""The routes about gateways: make one call now, list them, and retire one."""

from http import HTTPStatus

from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._api.shapes import gateways as shapes
from dkde_node._api.shapes.operations import Status
from dkde_node._api.shapes.rows import decode_json
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gateways.daemon import GatewayDaemon
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.problems import answer, problem
from dkde_node._errors import ConflictError, UnreachableError
from dkde_node._holdings import hosting


class GatewayRoutes:
    def __init__(self, daemon: Daemon, bodies: Bodies) -> None:
        self._daemon = daemon
        self._bodies = bodies

    async def sync(self, request: web.Request) -> web.Response:
        if not isinstance(self._daemon, GatewayDaemon):
            raise ConflictError(
                "this node is no gateway, and shares its rows in every round; a gateway is started "
                "with --sync-interval"
            )
        try:
            return answer(shapes.Synced(*await self._daemon.courier.call()))
        except UnreachableError as error:
            return problem(HTTPStatus.SERVICE_UNAVAILABLE, str(error))

    async def gateways(self, request: web.Request) -> web.Response:
        time = self._daemon.status().time
        listed = [
            shapes.Gateway(
                caller.name,
                f"{caller.id:016x}",
                caller.called_at,
                max(time - caller.called_at, 0.0),
                caller.interval_s,
                caller.is_overdue(time),
                caller.ahead_s,
            )
            for caller in self._daemon.keeper.holdings.history.callers.expected
        ]
        return answer(shapes.Gateways(listed))

    async def retire(self, request: web.Request) -> web.Response:
        async with self._bodies.reading(request, limits.MAX_SMALL_REQUEST_BYTES) as body:
            gateway, time = decode_json(body, shapes.Retire).gateway, self._daemon.status().time
        await self._daemon.keeper.apply(lambda was: (hosting.retiring(was, gateway, time), None))
        return answer(Status("ok"))
