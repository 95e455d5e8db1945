"""Every change that users make to a node's data, from the request to its commit."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from dkde_node._api.answers.subject import Subject
from dkde_node._api.shapes.operations import Receipt
from dkde_node._daemon import clock
from dkde_node._daemon.gossip.driver import until
from dkde_node._daemon.gossip.seeds import Seeds
from dkde_node._daemon.local.keeper import Keeper
from dkde_node._errors import NoDataError
from dkde_node._holdings import defining
from dkde_node._holdings.holdings import Baseline, Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.stream import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Upload
from dkde_node._model.definition import Definition
from dkde_node._model.names import check_stream_name
from dkde_node._protocol.node import Node

_LONGEST_INTRODUCTION_S = 10  # however slow the rounds, a client is not kept waiting longer
_ECHO_ROUNDS = 3  # how long a deleted stream may still be heard of


class Writes:
    def __init__(self, keeper: Keeper, node: Node, seeds: Seeds) -> None:
        self.accepted_rows = 0
        self.rejected_rows: Counter[str] = Counter()  # by reason
        self._keeper = keeper
        self._node = node
        self._seeds = seeds
        self._deleted_at: dict[str, float] = {}
        self._strangers_until = clock.now() + min(
            node.settings.pace.length_s, _LONGEST_INTRODUCTION_S
        )

    def surroundings(self) -> Surroundings:
        now, node, state = clock.now(), self._node, self._node.rounds
        period_s = state.round.pace.period_s
        self._deleted_at = {
            name: at for name, at in self._deleted_at.items() if now - at < _ECHO_ROUNDS * period_s
        }
        heard = [state.ledger.mass.streams]
        if state.estimate is not None:
            heard.insert(0, state.estimate.streams)
        return Surroundings(
            now,
            Sizing(node.settings.stored_kernels, node.settings.merge_cost),
            period_s,
            tuple(heard) if node.membership.view.peers else (),  # alone, it hears only itself
            frozenset(self._deleted_at),
        )

    async def introduction(self) -> None:
        """Wait, one round at most, for the chance to learn how the cluster defines its streams."""
        if self._seeds:
            await until(lambda: self._node.introduced, self._strangers_until - clock.now())

    async def define(self, name: str, definition: Definition) -> None:
        check_stream_name(name)
        around = self.surroundings()
        await self._keeper.apply(lambda was: (defining.define(was, name, definition, around), None))
        if stream := self._keeper.holdings.streams.get(name):
            self._node.rounds.ledger.announce(stream.declaration)

    async def delete(self, name: str) -> float:
        """The weight that was dropped."""

        def change(was: Holdings) -> tuple[Holdings, float]:
            dropped = was.streams[name].count if name in was.streams else 0.0
            return was.without_stream(name).without_baseline(name), dropped

        was_held = name in self._keeper.holdings.streams
        dropped = await self._keeper.apply(change)
        if was_held:
            self._deleted_at[name] = clock.now()
        return dropped

    async def add(
        self,
        name: str,
        read: Callable[[], Upload],
        *,
        key: bytes | None = None,
        replacing: bool = False,
        window_s: float | None = None,
    ) -> Receipt:
        """`read` runs on the writer's thread, so one upload at a time is unpacked in memory."""
        if name not in self._keeper.holdings.streams:
            check_stream_name(name)
            await self.introduction()
        heard = self.surroundings()
        fresh = False

        def change(was: Holdings) -> tuple[Holdings, Receipt]:
            nonlocal fresh
            upload, around, fresh = read(), replace(heard, now=clock.now()), True
            if upload.offered is None:
                return was, Receipt(0, 0, {}, self._keeper.durable)
            stream = defining.stream_for(was, name, upload.offered, around, window_s=window_s)
            start = stream.with_slices(()) if replacing else stream
            intake = ingest(start, upload.offered, upload.batches, was, around)
            reasons, notes = intake.reasons, tuple(upload.notes())
            receipt = Receipt(
                intake.accepted, reasons.total(), dict(reasons), self._keeper.durable, notes
            )
            return was.with_stream(intake.stream if intake.accepted else stream), receipt

        receipt = await self._keeper.apply(change, key)
        if fresh:
            self.accepted_rows += receipt.accepted
            self.rejected_rows.update(receipt.reasons)
        return receipt

    async def freeze(self, subject: Subject) -> None:
        stream = subject.stream
        if not stream.summaries:
            raise NoDataError(f"stream {stream.name!r} has no data to freeze; push some rows first")
        baseline = Baseline(stream.definition, stream.summaries, subject.provenance, clock.now())
        await self._keeper.apply(lambda was: (was.with_baseline(stream.name, baseline), None))

    async def thaw(self, name: str) -> None:
        await self._keeper.apply(lambda was: (was.without_baseline(name), None))

    async def keep_up(self) -> None:
        """Take the cluster's newer definitions, and drop the rows that have left their windows."""
        around = self.surroundings()

        def change(holdings: Holdings) -> tuple[Holdings, None]:
            for stream in holdings.streams.values():
                if (newer := defining.following(stream, around)) is not stream:
                    holdings = holdings.with_stream(newer)
            return holdings, None

        if self._keeper.holdings.streams:
            await self._keeper.apply(change)
