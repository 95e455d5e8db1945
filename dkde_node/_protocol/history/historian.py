"""A node's part in the cluster's history: when it offers, when it compares, and what time it is."""

import math
from random import Random

from dkde_node._protocol.calls import Call
from dkde_node._protocol.history.bequest import Bequest, Keeper
from dkde_node._protocol.history.clocks import Clocks, Skew
from dkde_node._protocol.history.notes import Note
from dkde_node._protocol.history.offering import Offerer
from dkde_node._protocol.history.shelf import Shelf
from dkde_node._protocol.history.syncing import Syncer
from dkde_node._protocol.messages import GATHERING_VERSION, Greeted, Greeting, Header, Sync
from dkde_node._protocol.rounds.timing import Round

_LEAST_TIMEOUT_S = 1.0
_SLOW_LINK_S = 8.0  # in which a slow link carries a whole page
_SLOWEST_READING_S = 2.0  # a message that takes longer says too little of its sender's clock
_REMEMBERED_ROUNDS = 4
_FRESH_ROUNDS = 2  # to lack only blocks this young is no more than the usual delay


class Historian:
    def __init__(self, shelf: Shelf, rng: Random, now: float) -> None:
        self.shelf = shelf
        self.clocks = Clocks(shelf.wall, now)
        self.offerer = Offerer(shelf, rng)
        self._syncer, self._bequest = Syncer(shelf), Bequest()
        self._has_compared = False  # with a peer, since the node last had none
        self._has_shared = False  # rows with a peer, ever
        self._accompanied_at = now
        self._call: Call | None = None  # the one that is out
        self._rests_until = -math.inf
        self._kept_in: Round | None = None
        self._met_first_release_at, self._met_later_release_at = -math.inf, now

    @property
    def is_bequeathing(self) -> bool:
        """Whether a node that leaves should stay a little longer."""
        return self._call is not None or self._bequest.is_pending

    @property
    def has_stranded_rows(self) -> bool:
        """Whether a node that leaves a cluster has rows that no peer is known to hold."""
        has_rows = any(block.parts for block in self.shelf.history.blocks)
        is_unkept = (has_rows or bool(self.shelf.outbox.sealed)) and not self._bequest.is_kept
        has_company = self.offerer.company > 1 or self.offerer.has_seeds
        return has_company and (is_unkept or self.shelf.outbox.open is not None)

    def resume(self, proven: float | None) -> None:
        """After a restart. Blocks that were stored without a proven time came from others."""
        if proven is None:
            self._has_shared = bool(self.shelf.history.blocks or self.shelf.outbox.blocks)
        else:
            self.clocks.resume(proven)

    def retire(self, now: float) -> None:
        """The node leaves, so whatever the history does not hold yet becomes a block of its own."""
        self.offerer.may_retry = self._syncer.is_leaving = True
        self.offerer.keep_own(now, 0.0, self.clocks.time(now))

    def on_farewell_answered(self, address: str, reply: Greeted) -> None:
        if reply.digest is not None:
            is_same = not self.shelf.is_busy and reply.digest == self.shelf.history.digest
            self._bequest.on_answer(Keeper(address, reply.header), is_same)

    def next_keeper(self) -> Keeper | None:
        """Whom a node that leaves should compare with now."""
        is_ready = self._call is None and not self.shelf.is_busy
        return self._bequest.next_keeper() if is_ready and self._bequest.is_pending else None

    def is_behind(self, now: float, period_s: float, is_alone: bool) -> bool:
        """Whether its history may lack much that its peers hold."""
        since = self._syncer.lacks_since
        lacks = since is not None and since < self.clocks.time(now) - _FRESH_ROUNDS * period_s
        return lacks or not (self._has_compared or is_alone or self._has_only_old_peers(period_s))

    def _has_only_old_peers(self, period_s: float) -> bool:
        """They hold no history to compare with."""
        return self._met_first_release_at > self._met_later_release_at + period_s

    def keep_time(self, now: float, current: Round, is_alone: bool) -> None:
        """With each greeting."""
        period_s = current.pace.period_s
        is_blank = not (self.shelf.history.blocks or self.shelf.outbox.blocks)
        has_no_clock_to_read = self.offerer.company == 1 or self.has_met_first_release(now, current)
        self.clocks.is_lone = has_no_clock_to_read and not self._has_shared
        self.clocks.keep_time(now, period_s, is_blank)
        self._has_compared &= not is_alone
        self._accompanied_at = self._accompanied_at if is_alone else now
        is_long_alone = now > self._accompanied_at + current.pace.length_s
        is_level = self._has_compared and self._syncer.lacks_since is None
        self.offerer.may_retry = is_level or is_long_alone or self._has_only_old_peers(period_s)
        is_past_middle = now > current.started_at + current.pace.length_s / 2
        if current.way.gossips and is_past_middle and self._kept_in is not current:
            self._kept_in = current
            self.offerer.keep_own(now, period_s, self.clocks.time(now))

    def has_met_first_release(self, now: float, current: Round) -> bool:
        return now < self._met_first_release_at + _REMEMBERED_ROUNDS * current.pace.period_s

    def vouched_time(self, now: float) -> float | None:
        """A time that has surely come. None while it cannot tell whether its clock is right."""
        is_sole = self.clocks.is_lone and not self.offerer.has_seeds
        return self.clocks.delete_at(now) if is_sole or self.clocks.is_agreed(now) else None

    def own_skew(self, now: float) -> Skew | None:
        return self.clocks.own_skew(self.shelf.name, now)

    def on_greeting(self, now: float, greeting: Greeting, current: Round, nodes: int) -> None:
        """The age of its round tells how long a greeting has been on its way."""
        heard = greeting.header.clock
        delay_s = abs(now - current.started_at - heard.age_s)
        if heard.number == current.number and delay_s <= _SLOWEST_READING_S:
            self._read_clock(now, greeting, now, nodes)

    def _read_clock(self, now: float, told: Greeting | Greeted, at: float, nodes: int) -> None:
        if told.wall is not None:
            peer = told.header
            self.clocks.read(peer.sender.id, peer.address, told.skew, told.wall - at, now, nodes)

    def on_greeted(
        self, now: float, call: Call, reply: Greeted, nodes: int, expects_result: bool
    ) -> bool:
        """True if the two should compare their histories now."""
        peer = reply.header
        if now - call.sent_at <= _SLOWEST_READING_S:
            self._read_clock(now, reply, (call.sent_at + now) / 2, nodes)
        elif reply.wall is not None:
            self.clocks.doubt(reply.wall - now, now)
        if GATHERING_VERSION not in peer.speaks:
            self._met_first_release_at = now
        else:
            self._met_later_release_at = now
        if reply.digest is None or self.shelf.is_busy:
            return False
        if reply.digest == self.shelf.history.digest:
            self._has_compared = True
            self._syncer.on_level(now)
            return False
        is_urgent = not self._has_compared or self._syncer.lacks_since is not None
        is_free = not (self._call or self._syncer.is_fetching(now))
        return is_free and (is_urgent or (now >= self._rests_until and not expects_result))

    def open(self, now: float, header: Header, current: Round, address: str, to: Header) -> Call:
        self._rests_until = now + current.quarter_s
        return self._calling(now, header, current, address, to, self._syncer.opening())

    def on_sharing(self) -> None:
        """A peer's rows may come, which must not expire by a clock that no peer has confirmed."""
        self._has_shared, self.clocks.is_lone = True, False

    def on_delivery(self) -> None:
        """Nor must a gateway's, unless this node is all of its cluster."""
        if self.offerer.has_seeds:
            self.on_sharing()

    def on_sync(
        self, now: float, current: Round, peer: Header, note: Note, is_last_chance: bool = False
    ) -> Note:
        self.on_sharing()
        time, patience_s = (
            self.clocks.delete_at(now),
            2 * _timeout_s(current, note.want is not None),
        )
        answer = self._syncer.answer(now, time, peer.sender.id, note, patience_s, is_last_chance)
        self._has_compared |= note.has is not None and not note.opens
        return answer

    def on_synced(
        self, now: float, header: Header, current: Round, call: Call, peer: Header, note: Note
    ) -> list[Call]:
        if call is not self._call:
            return []
        self._call, answer = None, self.on_sync(now, current, peer, note)
        if self._syncer.is_leaving:
            self._bequest.on_step(self.shelf.history, self.clocks.time(now), note, answer)
        if not answer:
            self._bequest.on_end(has_finished=True)
            return []
        return [self._calling(now, header, current, call.address, peer, answer)]

    def on_failure(self, call: Call) -> None:
        if call is self._call:
            self._call = None
            self._bequest.on_end(has_finished=False)

    def _calling(
        self, now: float, header: Header, current: Round, address: str, to: Header, note: Note
    ) -> Call:
        timeout_s = _timeout_s(current, note.want is not None or note.page is not None)
        self._call = Call(address, Sync(header, note), now, timeout_s, to.sender.id, to.speaks)
        return self._call


def _timeout_s(current: Round, is_large: bool) -> float:
    """A slow pace that has lapsed must not hold a node up, so it has a bound."""
    usual_s = min(max(current.quarter_s, _LEAST_TIMEOUT_S), _SLOW_LINK_S)
    return min(4 * usual_s, 2 * _SLOW_LINK_S) if is_large else usual_s
