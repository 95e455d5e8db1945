"""An OTLP request, from its body to its commit. Importing this loads protobuf."""

import hashlib
from functools import partial

from dkde_node._daemon import clock
from dkde_node._daemon.daemon import Daemon
from dkde_node._holdings.exports import Taken, taking
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.acknowledgement import Acknowledgement
from dkde_node._sources.otlp.cumulative import Vantage
from dkde_node._sources.otlp.export import Export
from dkde_node._sources.otlp.metrics import read_metrics
from dkde_node._sources.otlp.replies import Signal
from dkde_node._sources.otlp.spans import read_spans

_READERS = {"metrics": read_metrics, "traces": read_spans}
_MOST_CAUSES = 3  # in one message
_BETWEEN_EXPORTS_S = 60  # a warning lasts this much longer, so that the next export renews it
_UNSUPPORTED = "sums and summaries hold no distribution, so they are not kept"
_SHARED = (
    "cumulative OTLP histograms come through an address that is not this node's own. If it leads "
    "to several nodes, values can be lost or count twice; send delta histograms, or name one node"
)


class Receiver:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._units: dict[str, str] = {}  # the last of each stream

    async def take(
        self, signal: Signal, body: bytes, is_json: bool, is_direct: bool
    ) -> tuple[int, str]:
        """How many points or spans were rejected, and why."""
        daemon = self._daemon
        export, key = await daemon.exports.run(partial(self._read, signal, body, is_json))
        if export.streams or export.faults:
            await daemon.writes.introduction()
            answer = await self._commit(export, key, self._vantage(is_direct))
        else:
            answer = Acknowledgement(0, {})
        causes = [*answer.notes, *([_UNSUPPORTED] if export.unsupported else [])]
        return sum(answer.reasons.values()) + export.unsupported, ". ".join(causes)

    def _read(self, signal: Signal, body: bytes, is_json: bool) -> tuple[Export, bytes]:
        """A request has no id, so its body serves as its idempotency key."""
        export = _READERS[signal](body, is_json, self._daemon.settings.otlp_tags)
        return export, hashlib.sha256(body).digest()[:16]

    def _vantage(self, is_direct: bool) -> Vantage:
        daemon, status = self._daemon, self._daemon.status()
        return Vantage(
            is_alone=not (daemon.seeds or status.peers or daemon.keeper.peers),
            is_direct=is_direct,
            started_at=daemon.started_at + status.time - status.now,
            remembers_earlier=daemon.node.identity.incarnation > 1 and not daemon.keeper.loss,
        )

    async def _commit(self, export: Export, key: bytes, vantage: Vantage) -> Acknowledgement:
        daemon = self._daemon
        taken: Taken | None = None  # stays None for a repeat

        def change(was: Holdings, around: Surroundings) -> tuple[Holdings, Acknowledgement]:
            nonlocal taken
            taken = taking(was, export, daemon.settings.otlp_terms, vantage, around)
            causes = tuple(cause for cause, _ in taken.faults.most_common(_MOST_CAUSES))
            accepted = sum(intake.accepted for intake in taken.intakes.values())
            return taken.holdings, Acknowledgement(accepted, {"otlp": taken.faults.total()}, causes)

        answer = await daemon.writes.add_once(change, key)
        if taken is not None:
            for name, intake in taken.intakes.items():
                daemon.writes.count(name, intake)
                self._check_units(name, export.streams[name].units)
            if taken.refused_points:
                daemon.writes.rejected_rows["otlp_refused"] += taken.refused_points
            if answer.notes:  # few senders read the answer
                self._warn("otlp", f"some OTLP data is not taken: {'. '.join(answer.notes)}")
            histograms = (h for points in export.streams.values() for h in points.histograms)
            if not (vantage.is_alone or vantage.is_direct) and any(h.identity for h in histograms):
                self._warn("otlp address", _SHARED)
        return answer

    def _check_units(self, name: str, units: set[str]) -> None:
        for unit in sorted(filter(None, units)):
            if (last := self._units.get(name, unit)) != unit:
                text = (
                    f"stream {name!r} is sent in the units {last!r} and {unit!r}, and mixes the "
                    "two; give one of the metrics another name"
                )
                self._warn(f"units {name}", text)
            self._units[name] = unit
        if len(self._units) > len(held := self._daemon.keeper.holdings.streams):
            self._units = {name: unit for name, unit in self._units.items() if name in held}

    def _warn(self, topic: str, text: str) -> None:
        self._daemon.node.warn(clock.now() + _BETWEEN_EXPORTS_S, topic, text)
