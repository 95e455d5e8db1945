"""The asyncio shell around the protocol's `Node`: one timer, and a task for each call."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from dkde_node._daemon import clock
from dkde_node._daemon.background import Background
from dkde_node._daemon.gossip.dialler import Dialler, Mismatch
from dkde_node._protocol.calls import Call, Failure
from dkde_node._protocol.messages import Reply, Request
from dkde_node._protocol.node import Node
from dkde_node._protocol.streams import SharedStream

_POLL_S = 0.01


class Driver:
    def __init__(
        self, node: Node, dialler: Dialler, answered: Callable[[str], None], background: Background
    ) -> None:
        """`answered` is told each address at which a node of this cluster replied."""
        self.node = node
        self._dialler = dialler
        self._answered = answered
        self._background = background
        self._calls: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at: float | None = None

    def start(self) -> None:
        self._advance()

    def answer(self, request: Request) -> Reply:
        reply = self.node.on_request(clock.now(), request)
        self._make([])
        return reply

    def set_seeds(self, addresses: list[str]) -> None:
        self.node.set_seeds(clock.now(), addresses)
        self._make([])

    def announce(self, stream: SharedStream) -> None:
        self.node.announce(clock.now(), stream)
        self._make([])

    def catch_up(self) -> None:
        """After a freeze a request may run before the timer does. It must not see the old round."""
        if clock.now() >= self.node.deadline:
            self._advance()

    def on_history_stored(self) -> None:
        """A node that leaves waits for that, before it hands its history on."""
        if self.node.leaving:
            self._advance()

    async def leave(self, patience_s: float) -> None:
        self._make(self.node.leave(clock.now()))
        await until(lambda: self.node.has_left, patience_s)

    async def close(self) -> None:
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        if self._timer is not None:
            self._timer.cancel()
        await self._dialler.aclose()

    def _advance(self) -> None:
        self._timer_at = None
        calls: list[Call] = []
        try:
            calls = self.node.advance(clock.now())
        except Exception as error:
            self._background.failed("gossip", error)
        self._make(calls)

    def _make(self, calls: list[Call]) -> None:
        for call in calls:
            task = asyncio.create_task(self._background.attempt(partial(self._call, call)))
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
        if self.node.deadline != self._timer_at:
            if self._timer is not None:
                self._timer.cancel()
            self._timer_at = self.node.deadline
            delay_s = max(self._timer_at - clock.now(), 0.001)
            self._timer = asyncio.get_running_loop().call_later(delay_s, self._advance)

    async def _call(self, call: Call) -> None:
        try:
            outcome = await self._dialler.make(call)
        except Exception as error:  # the node must learn the outcome of every call
            self._background.failed("gossip", error)
            outcome = Failure("the call failed on this node")
        now = clock.now()
        if isinstance(outcome, Mismatch):
            text = f"cannot gossip with {call.address}: {outcome.cause}"
            self.node.warn(now, f"peer {call.address}", text)
        if isinstance(outcome, Failure):
            self._make(self.node.on_failure(now, call, outcome))
            return
        header = outcome.header
        if header.cluster == self.node.settings.cluster:
            self._answered(call.address)
        self._make(self.node.on_reply(now, call, outcome))


async def until(condition: Callable[[], object], patience_s: float) -> bool:
    """Wait for a state of the protocol, which raises no events. False if patience runs out."""
    with suppress(TimeoutError):
        async with asyncio.timeout(patience_s):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(_POLL_S)
    return bool(condition())
