"""Many gateways in one process: the real holdings and the real call, to a real hub over HTTP."""

import asyncio
import time
from collections import Counter
from dataclasses import replace

import aiohttp
import numpy as np

from dkde_node._density.kernels.sets import Floats
from dkde_node._holdings import calling, defining, delivering
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Definition
from dkde_node._model.offered import Offered
from dkde_node._protocol.gateways.dispatches import Card
from dkde_node._protocol.gateways.visits import Declined, Visit
from dkde_node._protocol.wire import codec

_AT_ONCE = 100


class Simulated:
    def __init__(self, card: Card, definition: Definition) -> None:
        self.card = card
        empty = delivering.started(Holdings(), time.time() - time.monotonic())
        self.holdings = replace(empty, outbox=empty.outbox.reopened(card.id))
        self.holdings = defining.define(self.holdings, "default", definition, self.surroundings())

    def surroundings(self) -> Surroundings:
        offset_s = delivering.dispatches_in(self.holdings).offset_s
        return Surroundings(time.monotonic(), Sizing(256, "balanced"), 900, offset_s=offset_s)

    def wall(self) -> float:
        return time.time()

    def push(self, rows: Floats, times: Floats) -> None:
        was, around = self.holdings, self.surroundings()
        batch, offered = Batch(rows, None, None, times=np.asarray(times)), Offered(rows.shape[1])
        intake = ingest(was.streams["default"], offered, [batch], was, around)
        self.holdings = was.with_stream(intake.stream, intake.parts, around.time)

    async def call(self, session: aiohttp.ClientSession, url: str) -> str:
        """How it ended."""
        steps, answer = calling.call(self), None
        while True:
            try:
                step = steps.send(answer)
            except StopIteration:
                return "whole"
            if isinstance(step, Visit):
                async with session.post(f"{url}/gateway", data=codec.encode_visit(step)) as reply:
                    answer = codec.decode_visited(await reply.read())
                if isinstance(answer, Declined):
                    return answer.cause
            else:
                self.holdings, answer = step(self.holdings), None


async def call_all(gateways: list[Simulated], url: str) -> Counter[str]:
    """As after a power cut, with no pause."""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def call(gateway: Simulated) -> str:
        async with turns, aiohttp.ClientSession() as session:
            return await gateway.call(session, url)

    return Counter(await asyncio.gather(*map(call, gateways)))
