"""Every change that users make to a node's data, from the request to its commit."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from dkde_node._api.answers.subject import QueriedStream
from dkde_node._api.shapes.operations import Receipt
from dkde_node._daemon import clock, shortfalls
from dkde_node._daemon.gossip.driver import Driver, until
from dkde_node._daemon.gossip.seeds import Seeds
from dkde_node._daemon.local.keeper import Keeper, Keyed
from dkde_node._errors import BusyError, ConflictError, DkdeError, InputError, NoDataError
from dkde_node._holdings import defining, recording, remarks
from dkde_node._holdings.holdings import Baseline, Holdings
from dkde_node._holdings.ingest import Intake, ingest
from dkde_node._holdings.site import door, withholding
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.acknowledgement import Acknowledgement, Fingerprint
from dkde_node._model.batch import Upload
from dkde_node._model.definition import Definition
from dkde_node._model.names import check_stream_name
from dkde_node._model.provenance import Provenance
from dkde_node._protocol.status import NodeStatus
from dkde_node._protocol.streams import SharedStream

_LONGEST_INTRODUCTION_S = 10  # however slow the rounds, a client is not kept waiting longer
_ROUND_LEAD_S = 1.0  # the writer gets this long to merge what a round will ask for
_LEAVING = "this node is leaving the cluster; send the rows to another"
_ECHO_ROUNDS = 3  # how long a deleted stream may still be heard of


class Writes:
    def __init__(
        self,
        keeper: Keeper,
        driver: Driver,
        seeds: Seeds,
        status: Callable[[], NodeStatus],
        is_introduced: Callable[[], bool],
    ) -> None:
        self.accepted_rows = 0
        self.unlabelled_rows = 0
        self.rejected_rows: Counter[str] = Counter()  # by reason
        self.is_closing = False  # the node's last rows are on their way into the history
        self._keeper = keeper
        self._driver = driver
        node = self._node = driver.node
        self._seeds = seeds
        self._status, self._is_introduced = status, is_introduced
        self._sizing = Sizing.of(node.settings)
        # What this node held until lately, and may still hear back: when it went, and if by DELETE.
        self._retired: dict[tuple[str, Definition], tuple[float, bool]] = {}
        self._strangers_until = clock.now() + min(
            node.settings.pace.length_s, _LONGEST_INTRODUCTION_S
        )

    def surroundings(self) -> Surroundings:
        status = self._status()
        long_ago = status.now - _ECHO_ROUNDS * status.pace.period_s
        self._retired = {was: how for was, how in self._retired.items() if how[0] > long_ago}
        deleted = {name for (name, _), (_, was_deleted) in self._retired.items() if was_deleted}
        history, lately = self._keeper.holdings.history, status.time - status.now + long_ago
        deleted.update(name for name, erasure in history.erasures.items() if erasure.at > lately)
        return Surroundings.of(status, self._sizing, deleted, history)

    def is_echo(self, heard: SharedStream) -> bool:
        """Whether this may be no more than the node's own earlier definition, coming back."""
        return (heard.name, heard.definition.marked(None)) in self._retired

    async def introduction(self) -> None:
        """Wait, one round at most, for the chance to learn how the cluster defines its streams."""
        if self._seeds:
            await until(self._is_introduced, self._strangers_until - clock.now())

    async def define(self, name: str, definition: Definition) -> None:
        check_stream_name(name)
        around, before = self.surroundings(), self._keeper.holdings.streams.get(name)
        await self._keeper.apply(lambda was: (defining.define(was, name, definition, around), None))
        if before is not None:
            self._retired[name, before.definition] = clock.now(), False
        if stream := self._keeper.holdings.streams.get(name):
            self._announce(stream.declaration)

    def _announce(self, stream: SharedStream) -> None:
        self._driver.announce(stream)

    async def delete(self, name: str, everywhere: bool = False) -> float:
        """The weight that was dropped."""
        around, holdings = self.surroundings(), self._keeper.holdings
        has_history = recording.has_history(holdings, name, around)
        if everywhere and not (has_history or name in holdings.history.erasures):
            raise InputError(
                f"`everywhere` is for a stream with history, and {name!r} has none; delete it on "
                "each node that holds it"
            )
        is_alone = self._node.historian.offerer.company == 1 and not self._seeds
        everywhere |= has_history and is_alone and not self._node.membership.peers

        def change(was: Holdings) -> tuple[Holdings, LocalStream | None]:
            return recording.deleting(was, name, everywhere, around), was.streams.get(name)

        dropped = await self._keeper.apply(change, "deletion")
        if dropped is None:
            return 0.0
        self._retired[name, dropped.definition] = clock.now(), True
        return dropped.held_count

    async def add(
        self,
        name: str,
        read: Callable[[], Upload],
        *,
        key: bytes | None = None,
        replacing: bool = False,
    ) -> Receipt:
        """`read` runs on the writer's thread, so one upload at a time is unpacked in memory."""
        if name not in self._keeper.holdings.streams:
            check_stream_name(name)
            await self.introduction()
        heard = self.surroundings()
        intake: Intake | None = None  # stays None for a repeat

        def change(was: Holdings) -> tuple[Holdings, Acknowledgement]:
            nonlocal intake
            upload, around = read(), replace(heard, now=clock.now())
            fingerprint = None if key is None else Fingerprint(upload, replacing)
            digest = fingerprint.digest if fingerprint else lambda: None
            if upload.offered is None:
                return was, Acknowledgement(0, {}, (), digest())
            stream = defining.stream_for(was, name, upload.offered, around)
            if replacing and stream.definition.history_s:
                raise ConflictError(
                    f"stream {name!r} has history, whose rows cannot be replaced; delete it with "
                    f"`dkde delete {name} --everywhere` or DELETE /v1/streams/{name}"
                    "?everywhere=true, and push the rows again"
                )
            start = stream.emptied() if replacing else stream
            batches = fingerprint.watching(upload.batches) if fingerprint else upload.batches
            intake = ingest(start, upload.offered, batches, was, around)
            notes = *upload.notes(), *shortfalls.of_tags(intake, repr(name))
            notes += remarks.on_intake(intake.stream, intake.pooled, replacing)
            taken = Acknowledgement(intake.accepted, dict(intake.reasons), notes, digest())
            return self._having(was, stream, intake, around), taken

        keyed = None if key is None else Keyed(key, partial(_check_repeat, read, replacing))
        taken = await self._keeper.apply(change, keyed=keyed)
        if intake is not None:
            self.count(name, intake)
        rejected, durable = sum(taken.reasons.values()), self._keeper.durable
        return Receipt(taken.accepted, rejected, taken.reasons, durable, taken.notes)

    async def add_unattended(
        self,
        uploads: Mapping[str, Callable[[], Upload]],
        window_s: float | None,
        history_s: float | None = None,
    ) -> dict[str, DkdeError]:
        """Rows that nobody waits for, as one write. Returns why some streams' were refused."""
        if not uploads.keys() <= self._keeper.holdings.streams.keys():
            await self.introduction()
        heard = self.surroundings()
        intakes: dict[str, Intake] = {}
        refused: dict[str, DkdeError] = {}

        def change(was: Holdings) -> tuple[Holdings, None]:
            around = replace(heard, now=clock.now())
            for name, read in uploads.items():
                upload = read()
                if (offered := upload.offered) is None:
                    continue
                try:
                    if name not in was.streams:
                        check_stream_name(name)
                    stream = defining.stream_for(
                        was, name, offered, around, window_s=window_s, history_s=history_s
                    )
                    intake = ingest(stream, offered, upload.batches, was, around, unattended=True)
                    was = self._having(was, stream, intake, around)
                except DkdeError as error:
                    refused[name] = error.with_traceback(None)
                else:
                    intakes[name] = intake
            return was, None

        try:
            await self._keeper.apply(change)
        except DkdeError as error:
            return dict.fromkeys(uploads, error)
        for name, intake in intakes.items():
            self.count(name, intake)
        return refused

    async def add_once(
        self,
        adding: Callable[[Holdings, Surroundings], tuple[Holdings, Acknowledgement]],
        key: bytes,
    ) -> Acknowledgement:
        """Rows of several streams, as one write. The key is a digest of the request itself."""
        heard = self.surroundings()

        def change(was: Holdings) -> tuple[Holdings, Acknowledgement]:
            if self.is_closing:
                raise BusyError(_LEAVING)
            return adding(was, replace(heard, now=clock.now()))

        return await self._keeper.apply(change, keyed=Keyed(key, lambda _: None))

    async def freeze(self, stream: QueriedStream, provenance: Provenance) -> float:
        """The weight that was frozen."""

        def change(was: Holdings) -> tuple[Holdings, float]:
            if not stream.series:
                raise NoDataError(
                    f"stream {stream.name!r} has no data to freeze; push some rows first"
                )
            baseline = Baseline(stream.definition, stream.series, provenance, clock.now())
            return was.with_baseline(stream.name, baseline), stream.series.count

        return await self._keeper.apply(change)

    async def thaw(self, name: str) -> None:
        await self._keeper.apply(lambda was: (was.without_baseline(name), None), "deletion")

    async def keep_up(self) -> None:
        """Take the cluster's newer definitions, drop old rows, and get ready for the next round."""
        status = self._node.status(clock.now())
        begins_at, period_s = status.started_at + status.pace.period_s, status.pace.period_s
        self._keeper.round_is_near = begins_at - min(_ROUND_LEAD_S, period_s / 2), begins_at
        around, clocks = self.surroundings(), self._node.historian.clocks
        ages = clocks.widen_at(status.now), clocks.delete_at(status.now)
        self._keeper.proven = clocks.proven

        def change(was: Holdings) -> tuple[Holdings, None]:
            heard = (stream for streams in around.heard for stream in streams.all)
            if any(s.revision or s.definition.tags or s.definition.history_s for s in heard):
                was = was.changed(partial(defining.following, around=around)).at(clock.now())
            was = withholding.aged(door.settled(was, around), ages[1])
            return recording.aged(was, around, *ages), None

        await self._keeper.apply(change, "upkeep")

    def _having(
        self, was: Holdings, stream: LocalStream, intake: Intake, around: Surroundings
    ) -> Holdings:
        if intake.parts and self.is_closing:
            raise BusyError(_LEAVING)
        new = intake.stream if intake.accepted else stream
        return was.with_stream(new, intake.parts, around.time)

    def count(self, name: str, intake: Intake) -> None:
        self.accepted_rows += intake.accepted
        self.rejected_rows.update(intake.reasons)
        self.unlabelled_rows += intake.unlabelled
        if intake.unlabelled:
            text = shortfalls.of_labels(f"some samples of {name!r}")
            text += "; give --statsd-label a tag with fewer values"
            self._node.warn(clock.now(), f"labels {name}", text)
        for text in shortfalls.of_tags(intake, repr(name)):
            self._node.warn(clock.now(), f"tags {name}", text)


def _check_repeat(read: Callable[[], Upload], replacing: bool, first: Acknowledgement) -> None:
    if first.fingerprint is None:
        return
    upload = read()
    fingerprint = Fingerprint(upload, replacing)
    deque(fingerprint.watching(upload.batches), maxlen=0)
    if fingerprint.digest() != first.fingerprint:
        raise InputError(
            "this Idempotency-Key was used for other rows, so these were not added; "
            "give each new request a new key"
        )
