"""A quick batch of fault schedules for the history, and proof that their checks can fail."""

import re

import pytest
from click.testing import CliRunner

from dkde_node import _limits as limits
from dkde_node._protocol.history import folding, history
from dkde_node._protocol.history.bequest import Bequest
from dkde_node._protocol.history.blocks import Block, Erasure
from dkde_node._protocol.history.clocks import Clocks
from dkde_node._protocol.history.cover import Claims
from dkde_node._protocol.history.offering import Offerer
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.history.syncing import Syncer
from dkde_node._simulator.schedules.breach import BrokenInvariantError
from dkde_node._simulator.schedules.history.__main__ import main
from dkde_node._simulator.schedules.history.trial import Trial

# Each of these once broke an invariant.
FINDINGS = [34, 78, 113, 117, 128, 142, 176, 264, 266, 311, 711, 20221]
FINDINGS += [1390, 2993, 3261, 3781, 4011, 4390, 5259, 5287, 8043, 8521, 30263]


@pytest.mark.slow
def test_a_quick_batch_breaks_no_invariant():
    result = CliRunner().invoke(main, ["--count", "30"])
    assert result.exit_code == 0, result.output
    assert "30 schedules, 0 broken" in result.output


@pytest.mark.slow
@pytest.mark.parametrize("seed", FINDINGS)
def test_a_schedule_that_once_failed_loses_no_row(seed):
    assert Trial(seed).run().shown_lost == 0


def test_a_seed_replays_the_same_run():
    first, second = (CliRunner().invoke(main, ["--replay", "1"]).output for _ in range(2))
    assert first == second
    assert "all nodes hold the same history" in first


def crowd(monkeypatch):
    """As in a large cluster after many faults, where blocks fold that not all nodes hold."""
    monkeypatch.setattr(folding, "MOST_LOOSE", (1, 1))
    monkeypatch.setattr(folding, "_CLOSED_ROUNDS", 1)
    monkeypatch.setattr(limits, "MAX_RETRIES_IN_A_MESSAGE", 1)


@pytest.mark.slow
def test_a_crowded_history_may_lose_rows_but_then_every_node_says_so(monkeypatch):
    crowd(monkeypatch)
    seeds = range(CROWDED_SEED, CROWDED_SEED + 100)
    assert any(Trial(seed, may_lose=True).run().shown_lost for seed in seeds)


def nothing(*_):
    return []


def own_clock(self, now):
    return self._wall()


def offer_once(self, now, period_s, due=Offerer._due):
    return [(block, tries) for block, tries in due(self, now, period_s) if not tries]


def fetch_no_retries(self, peer, offered, now, time, plan=Syncer._plan):
    plan(self, peer, [head for head in offered if not head.is_retry], now, time)


CROWDED_SEED = 9

# Each with the first seed that shows it, which only saves time: the search goes on from there.
PLANTED = {
    "a row counts twice": (Claims, {"claim": lambda self, cover: True}, 3),
    "lacks rows": (Offerer, {"_due": offer_once}, 6),
    "differ in|lacks rows": (Syncer, {"_plan": fetch_no_retries}, 5),
    "differ in": (Erasure, {"over": lambda self, parts: self}, 8043),
    "has left with rows": (Bequest, {"on_answer": nothing}, 9),
    "of over two rounds ago": (Outbox, {"closed": lambda self: self}, 1),
    "were deleted": (Block, {"without": lambda self, erasures: self}, 16),
    "shows no loss": (Clocks, {"delete_at": own_clock}, 2),
    "widened early": (Clocks, {"widen_at": own_clock}, 2),
    "go by the cluster's time": (Clocks, {"time": own_clock}, 1),
    "nobody names the clock": (Clocks, {"skews": nothing}, 1),
    "blocks do not fold": (folding, {"folded": lambda blocks, *_: blocks}, 9),
}


def first_breach(pattern, first_seed, **options):
    for seed in range(first_seed, first_seed + 100):
        try:
            Trial(seed, **options).run()
        except BrokenInvariantError as error:
            if re.search(pattern, str(error)):
                return seed
    return None


@pytest.mark.slow
@pytest.mark.parametrize("breach", PLANTED)
def test_the_schedules_catch_a_planted_bug(breach, monkeypatch):
    owner, bugs, first_seed = PLANTED[breach]
    for method, bug in bugs.items():
        monkeypatch.setattr(owner, method, bug)
    assert first_breach(breach, first_seed) is not None


@pytest.mark.slow
def test_the_schedules_catch_a_loss_that_is_not_shown(monkeypatch):
    crowd(monkeypatch)
    monkeypatch.setattr(history, "_still_open", lambda *_: ())
    assert first_breach("shows no loss", CROWDED_SEED, may_lose=True) is not None
