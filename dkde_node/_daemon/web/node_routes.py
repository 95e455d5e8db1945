"""The routes about the node itself: health, state, peers, joining and leaving."""

from http import HTTPStatus

import msgspec
from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._api.shapes import operations as shapes
from dkde_node._api.shapes.rows import decode_json
from dkde_node._daemon import clock
from dkde_node._daemon.addresses import Address
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gateways.daemon import GatewayDaemon
from dkde_node._daemon.gossip.driver import until
from dkde_node._daemon.gossip.seeds import JOIN_PATIENCE_S
from dkde_node._daemon.web.bodies import Bodies
from dkde_node._daemon.web.problems import answer, json_bytes, problem
from dkde_node._density.kernels.backend import BACKEND
from dkde_node._errors import ConflictError
from dkde_node._holdings.auditing import audit
from dkde_node._protocol.streams import USUAL_KERNELS
from dkde_node._version import VERSION

_JOIN_WAIT_S = 2.5


class NodeRoutes:
    def __init__(self, daemon: Daemon, bodies: Bodies) -> None:
        self._daemon = daemon
        self._bodies = bodies
        self._is_gateway = isinstance(daemon, GatewayDaemon)

    async def health(self, request: web.Request) -> web.Response:
        return answer(shapes.Status("ok"))

    async def readiness(self, request: web.Request) -> web.Response:
        if self._daemon.stopping.is_set():
            return problem(HTTPStatus.SERVICE_UNAVAILABLE, "this node is leaving the cluster")
        if self._daemon.status().estimate is None and not self._is_gateway:
            return problem(HTTPStatus.SERVICE_UNAVAILABLE, "no round has finished yet; ask again")
        return answer(shapes.Status("ready"))

    async def node(self, request: web.Request) -> web.Response:
        daemon, node = self._daemon, self._daemon.node
        if not self._is_gateway:
            daemon.driver.catch_up()
        status = daemon.status()
        now, last = status.now, status.estimate
        estimate = None
        if last is not None:
            estimate = shapes.EstimateInfo(
                last.round, last.stamp(now).age_s, last.converged, last.imbalance, last.nodes
            )
        return answer(
            shapes.NodeInfo(
                id=f"{node.identity.id:016x}",
                address=node.address,
                cluster=node.settings.cluster,
                version=VERSION,
                round=status.round,
                backend=BACKEND,
                warnings=list(daemon.warnings().values()),
                durable=daemon.keeper.durable,
                uptime_s=now - daemon.started_at,
                message_kernels=node.settings.message_kernels or USUAL_KERNELS,
                stored_kernels=node.settings.stored_kernels,
                progress=shapes.RoundProgress(
                    status.age_s, status.pace.length_s, status.pace.period_s
                ),
                estimate=estimate,
                mixing=status.mixing,
                dials_out=status.dials_out,
                name=daemon.settings.name,
                gateways=len(daemon.keeper.holdings.history.callers.expected),
                calls=daemon.calls() if isinstance(daemon, GatewayDaemon) else None,
            )
        )

    async def peers(self, request: web.Request) -> web.Response:
        now = clock.now()
        view = sorted(self._daemon.status().peers, key=lambda peer: peer.address)
        peers = [
            shapes.Peer(
                f"{peer.identity.id:016x}",
                peer.address,
                max(now - peer.heard_at, 0.0),
                peer.dials_out,
            )
            for peer in view
        ]
        return answer(shapes.Peers(peers))

    async def audit(self, request: web.Request) -> web.Response:
        node, holdings = self._daemon.node, self._daemon.keeper.holdings.at(clock.now())

        def encoded() -> bytes:
            return msgspec.json.encode(audit(holdings, node.settings, node.identity.id))

        return json_bytes(await self._daemon.bulk_queries.run(encoded))

    async def join(self, request: web.Request) -> web.Response:
        async with self._bodies.reading(request, limits.MAX_SMALL_REQUEST_BYTES) as body:
            address = Address.parse(decode_json(body, shapes.Join).address)
        if self._is_gateway:
            raise ConflictError(
                "a gateway calls only the seeds that it was started with; use --seed"
            )
        daemon = self._daemon
        seed = daemon.seeds.add(address)
        topic = f"seed {seed.address}"
        await daemon.resolve_seeds()

        def in_view() -> bool:
            routes = {peer.route for peer in self._daemon.status().peers}
            return not routes.isdisjoint(seed.resolved)

        await until(lambda: in_view() or topic in daemon.warnings(), _JOIN_WAIT_S)
        if in_view():
            return answer(shapes.Joined(str(address), True, f"joined the cluster at {address}"))
        cause = daemon.warnings().get(topic, f"no other node answers at {address}")
        detail = f"{cause}; this node keeps trying for {JOIN_PATIENCE_S // 60} minutes"
        return answer(shapes.Joined(str(address), False, detail))

    async def leave(self, request: web.Request) -> web.Response:
        self._daemon.is_retiring = True
        self._daemon.stopping.set()
        return answer(shapes.Status("leaving"))
