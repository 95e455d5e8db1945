"""How slow a node lets its rounds become.

The cluster runs at its slowest node's pace, or a faster node would end every round early. But that
must not outlast the slow node. So a slower pace is only borrowed: it holds while news keeps coming
that a node which is set to it is alive, and lapses after two of this node's own rounds without.
"""

from msgspec.structs import replace

from dkde_node._protocol.messages import Clock, Pace, Sighting
from dkde_node._protocol.settings import ProtocolSettings

_MOST_PACES = 8
_GREETINGS_PER_LEASE = 32  # news crosses any cluster that can mix in far fewer


class Paces:
    def __init__(self, settings: ProtocolSettings) -> None:
        self._own = settings.pace
        self._lease_s = max(2 * self._own.period_s, _GREETINGS_PER_LEASE * settings.cycle_s)
        self._seen_at: dict[Pace, float] = {}
        self._met_at: dict[Pace, str] = {}  # the address of a node that is set to it
        self.allowed = self._own

    @property
    def longest_silence_s(self) -> float:
        """A node that borrows a pace keeps asking around, to learn when it may stop."""
        return self._lease_s / _GREETINGS_PER_LEASE if self._seen_at else float("inf")

    def saw(self, pace: Pace, at: float, now: float, address: str | None = None) -> None:
        if self._own.slower(pace) != self._own:
            if address is not None:
                self._met_at[pace] = address
            self._seen_at[pace] = max(at, self._seen_at.get(pace, at))
            self.keep_time(now)

    def keep_time(self, now: float) -> None:
        if not self._seen_at:
            return
        recent = [item for item in self._seen_at.items() if now - item[1] < self._lease_s]
        self._seen_at = dict(sorted(recent, key=lambda item: -item[0].period_s)[:_MOST_PACES])
        self._met_at = {pace: at for pace, at in self._met_at.items() if pace in self._seen_at}
        self.allowed = self._own
        for pace in self._seen_at:
            self.allowed = self.allowed.slower(pace)

    def in_doubt(self, now: float) -> list[str]:
        """Slow nodes to ask after. They greet so seldom that they drop out of every view."""
        long_ago = now - self._lease_s / 3
        return [at for pace, at in self._met_at.items() if self._seen_at[pace] < long_ago]

    def sightings(self, now: float) -> tuple[Sighting, ...]:
        return tuple(Sighting(pace, max(now - at, 0.0)) for pace, at in self._seen_at.items())

    def believed(self, heard: Clock) -> Clock:
        """A peer's clock, without any slowness that no living node is known to ask for."""
        pace, slowest = heard.pace.within(self.allowed, heard.age_s), heard.slowest
        return replace(heard, pace=pace, slowest=slowest.within(self.allowed))
