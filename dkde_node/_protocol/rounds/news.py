"""Definitions that spread at once in a gathered round, where no exchange would carry them."""

from dkde_node._protocol.fitting import within
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams

_TOLD_FOR_CYCLES = 10


class News:
    """Each is told only in the round in which it was made, so none can go round for ever."""

    def __init__(self, settings: ProtocolSettings) -> None:
        self._settings = settings
        # This round's, and those of the two before. By then the estimate has them.
        self._by_round = [SharedStreams()] * 3
        self._fresh_until = 0.0

    @property
    def heard(self) -> tuple[SharedStreams, ...]:
        return tuple([streams for streams in self._by_round if streams.all])

    def to_tell(self, now: float) -> SharedStreams | None:
        return self._by_round[0] if self._by_round[0].all and now < self._fresh_until else None

    def learn(self, now: float, told: SharedStreams) -> None:
        known = self._by_round[0]
        new = [s.holding({}) for s in told.all if _is_newer(s, known.by_key.get(s.key))]
        if new:
            joined = within(known.joined(SharedStreams(new)), self._settings.capacity)
            self._by_round[0] = SharedStreams(joined.all)
            self._fresh_until = now + _TOLD_FOR_CYCLES * self._settings.cycle_s

    def on_new_round(self) -> None:
        self._by_round = [SharedStreams(), *self._by_round[:-1]]


def _is_newer(told: SharedStream, known: SharedStream | None) -> bool:
    return known is None or told.revision > known.revision
