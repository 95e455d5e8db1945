"""Answer a gateway's visit: store what it brings, and only then say so."""

from functools import partial

from msgspec.structs import replace

from dkde_node._daemon import clock
from dkde_node._daemon.daemon import Daemon
from dkde_node._daemon.gateways.outlooks import Outlooks
from dkde_node._errors import BusyError, ConflictError, DkdeError
from dkde_node._holdings import hosting
from dkde_node._holdings.holdings import Holdings
from dkde_node._protocol.gateways.visits import Closing, Declined, Outlook, Visit, Visited


class Hub:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._outlooks = Outlooks()

    async def answer(self, visit: Visit) -> Visited | Declined:
        daemon = self._daemon
        try:
            self._check(visit)
            if visit.batches or visit.closing:
                await self._store(visit)
            outlook = visit.closing and await self._outlook(visit, visit.closing)
        except DkdeError as error:
            return Declined(str(error)[:500])
        answer = hosting.answer_to(visit, daemon.keeper.holdings, daemon.node, clock.now())
        return replace(answer, outlook=outlook)

    def _check(self, visit: Visit) -> None:
        daemon, cluster = self._daemon, self._daemon.settings.protocol.cluster
        if visit.cluster != cluster:
            raise ConflictError(f"it belongs to cluster {cluster!r}")
        if daemon.stopping.is_set():
            raise BusyError("it is leaving the cluster")

    async def _store(self, visit: Visit) -> None:
        daemon, historian = self._daemon, self._daemon.node.historian
        historian.on_delivery()
        daemon.keeper.proven, time = historian.clocks.proven, historian.clocks.time(clock.now())

        def change(was: Holdings) -> tuple[Holdings, None]:
            if daemon.writes.is_closing:
                raise BusyError("it is leaving the cluster")
            return hosting.hosting(was, visit, daemon.node.identity, time), None

        await daemon.keeper.apply(change)

    async def _outlook(self, visit: Visit, closing: Closing) -> Outlook | None:
        """A node that has just started leaves a gateway the outlook that it has."""
        catalog, status = self._daemon.catalog, self._daemon.status()
        if (status.estimate is None or status.is_behind) and closing.has[1]:
            return None
        known = catalog.declarations(), catalog.all_subjects()
        job = partial(self._outlooks.of, *known, visit.streams, closing.has)
        return await self._daemon.outlooks.run(job)
