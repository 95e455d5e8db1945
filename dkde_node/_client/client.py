"""One node."""

import asyncio
import os
from typing import Self

from dkde_node._api.shapes import operations as shapes
from dkde_node._api.shapes.audit import Audit
from dkde_node._api.shapes.gateways import Gateway, Gateways, Retire, Synced
from dkde_node._client.calls import Steps, ask
from dkde_node._client.connection import AwaitingRemote, BlockingRemote, Connection
from dkde_node._client.operation import operation
from dkde_node._client.stream import AsyncStream, Stream
from dkde_node._client.transport import Transport
from dkde_node._errors import DkdeError


class _Client:
    def __init__(
        self,
        url: str = "http://127.0.0.1:7420",
        token: str | None = None,
        *,
        tls_ca: str | os.PathLike[str] | None = None,
        timeout_s: float = 60.0,
        retry_s: float = 3.0,
    ) -> None:
        """`url` may be a bare `host:port`. `tls_ca` is a PEM file to trust instead of the system's.

        One attempt may take `timeout_s`. A request that finds the node down or busy is tried
        again for `retry_s`, and no sooner than its `Retry-After`. HTTP_PROXY, HTTPS_PROXY and
        NO_PROXY are read now, and never apply to loopback.
        """
        self._connection = Connection(Transport(url, token, tls_ca, timeout_s, retry_s))

    @property
    def url(self) -> str:
        return self._connection.url

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.url}>"

    @operation
    def healthy(self) -> Steps[bool]:
        """Whether a node answers right now."""
        return _passes("health")

    @operation
    def ready(self) -> Steps[bool]:
        """Whether it answers, and holds a finished round."""
        return _passes("readiness")

    @operation
    def node(self) -> Steps[shapes.NodeInfo]:
        """The node's identity, its last round and its warnings."""
        return ask("node", shapes.NodeInfo)

    @operation
    def peers(self) -> Steps[list[shapes.Peer]]:
        """The peers in its view: in a large cluster, a changing sample of the nodes."""
        return (yield from ask("peers", shapes.Peers)).peers

    @operation
    def streams(self) -> Steps[list[shapes.StreamInfo]]:
        """All streams that it holds or has heard of."""
        return (yield from ask("streams", shapes.StreamList)).streams

    @operation
    def audit(self) -> Steps[Audit]:
        """Just what the node sends to its peers, and what it holds back."""
        return ask("audit", Audit)

    @operation
    def metrics(self) -> Steps[str]:
        """What Prometheus scrapes."""
        return ask("metrics", str)

    @operation
    def join(self, address: str) -> Steps[shapes.Joined]:
        """Join the cluster of the node at `host:port`. `joined` says whether it has, so far."""
        return ask("join", shapes.Joined, body=shapes.Join(address))

    @operation
    def leave(self) -> Steps[shapes.Status]:
        """Make the node leave its cluster and exit."""
        return ask("leave", shapes.Status)

    @operation
    def sync(self) -> Steps[Synced]:
        """Make a gateway call its seed now. Raises `UnreachableError` if none takes its rows."""
        return ask("sync", Synced)

    @operation
    def gateways(self) -> Steps[list[Gateway]]:
        """When each of the cluster's gateways last called, the longest silent first."""
        return (yield from ask("gateways", Gateways)).gateways

    @operation
    def retire(self, gateway: str) -> Steps[shapes.Status]:
        """Stop expecting the gateway of that id or name. Its rows stay."""
        return ask("retire", shapes.Status, body=Retire(gateway))


class Client(_Client, BlockingRemote):
    """A node's REST routes as methods. Threads may share it, and `with` is optional."""

    def stream(self, name: str = "default") -> Stream:
        """A handle on a stream, which need not exist yet."""
        return Stream(self._connection, name)

    def close(self) -> None:
        """Release the sockets now. A later call opens new ones."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client, AwaitingRemote):
    """A `Client` whose methods are awaited, on any asyncio loop."""

    def stream(self, name: str = "default") -> AsyncStream:
        """A handle on a stream, which need not exist yet."""
        return AsyncStream(self._connection, name)

    async def close(self) -> None:
        """Release the sockets now. A later call opens new ones."""
        await asyncio.to_thread(self._connection.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _passes(probe: str) -> Steps[bool]:
    try:
        yield from ask(probe, shapes.Status)
    except DkdeError:
        return False
    return True
