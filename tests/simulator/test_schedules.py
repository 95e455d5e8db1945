"""A quick batch of random fault schedules, and proof that their checks can fail."""

import pytest
from click.testing import CliRunner

from dkde_node._holdings.stream import LocalStream
from dkde_node._protocol import fitting
from dkde_node._protocol.gather import marks
from dkde_node._protocol.gather.roster import Roster
from dkde_node._protocol.gossip.census import Census
from dkde_node._protocol.gossip.ledger import Ledger
from dkde_node._protocol.membership.view import View
from dkde_node._protocol.rounds.succession import Succession
from dkde_node._protocol.rounds.timing import Round
from dkde_node._simulator.schedules.__main__ import main
from dkde_node._simulator.schedules.breach import BrokenInvariantError
from dkde_node._simulator.schedules.trial import Trial


@pytest.mark.slow
def test_a_quick_batch_breaks_no_invariant():
    result = CliRunner().invoke(main, ["--count", "25"])
    assert result.exit_code == 0, result.output
    assert "25 schedules, 0 broken" in result.output


def test_lost_peers_are_dialled_again_as_soon_as_a_slow_pace_has_lapsed():
    assert Trial(819).run().recovery_rounds < 7  # two of them for the lapse


def test_a_seed_replays_the_same_run():
    first, second = (CliRunner().invoke(main, ["--replay", "1"]).output for _ in range(2))
    assert first == second
    assert "all nodes serve the pooled data" in first


def test_a_broken_schedule_prints_the_seed_that_replays_it(monkeypatch):
    monkeypatch.setattr(Ledger, "_storable", lambda self, mass: mass)
    result = CliRunner().invoke(main, ["--count", "1", "--first-seed", "7"])
    assert result.exit_code == 1
    assert "--replay 7: BrokenInvariantError" in result.output
    replayed = CliRunner().invoke(main, ["--replay", "7"]).exception
    assert str(replayed) in result.output


def nothing(*_):
    return []


def never_publish(self, now):
    self.round.closed = True


def deleted_by_any_window(self, part):
    return part.last_at + self.window_s


def each_node_once(parts):
    stakes = {r.ids[8 * at : 8 * at + 8]: stake for r in parts for at, stake in enumerate(r.stakes)}
    ids = sorted(stakes, key=lambda packed: packed[::-1])
    return Roster(b"".join(ids), bytes(map(stakes.get, ids)))


def by_alphabet(streams, capacity):
    named = {stream.key: sorted(filter(None, stream.summaries)) for stream in streams}
    return {key: labels[capacity.labels :] for key, labels in named.items()}


# Each with the first seed that shows it, which only saves time: the search goes on from there.
PLANTED = {
    "weight was created": (Ledger, {"write_off": Ledger.take_back}, 8),
    "weight was lost": (Ledger, {"take_back": Ledger.write_off}, 15),
    "over L kernels": (Ledger, {"_sendable": lambda self, mass: mass}, 3),
    "view is too large": (View, {"_shed": nothing}, 1),
    "a ghost stays": (View, {"bury": nothing, "expire": nothing}, 3),
    "no recovery": (Succession, {"_close": never_publish}, 11),
    "deleted before their time": (LocalStream, {"_deleted_at": deleted_by_any_window}, 3),
    "under the floor": (LocalStream, {"floor": LocalStream.defined_floor}, 1),
    "main label": (fitting, {"_surplus_labels": by_alphabet}, 27),
    "from after the faults": (Round, {"hurry": nothing}, 24),
    "a row counts twice": (Roster, {"overlaps": nothing, "union": each_node_once}, 27),
    "a gathered count is short": (marks, {"_is_same": lambda was, now: was is not None}, 1),
    "a converged count is off": (Census, {"imbalance": 0.0}, 6),
}


def breaches(seeds):
    for seed in seeds:
        try:
            Trial(seed).run()
        except BrokenInvariantError as error:
            yield str(error)


@pytest.mark.slow
@pytest.mark.parametrize("breach", PLANTED)
def test_the_schedules_catch_a_planted_bug(breach, monkeypatch):
    owner, bugs, first_seed = PLANTED[breach]
    for method, bug in bugs.items():
        monkeypatch.setattr(owner, method, bug)
    assert any(breach in found for found in breaches(range(first_seed, first_seed + 100)))
