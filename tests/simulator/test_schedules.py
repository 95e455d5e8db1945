"""A quick batch of random fault schedules, and proof that their checks can fail."""

import pytest
from click.testing import CliRunner

from dkde_node._protocol.exchange import Ledger
from dkde_node._protocol.node import Node
from dkde_node._protocol.calls import Failure
from dkde_node._protocol.redial import Redial
from dkde_node._protocol.view import View
from dkde_node._protocol.estimation import Estimation
from dkde_node._simulator.schedules.__main__ import main
from dkde_node._simulator.schedules.audit import BrokenInvariantError
from dkde_node._simulator.schedules.trial import Trial


def test_a_quick_batch_breaks_no_invariant():
    result = CliRunner().invoke(main, ["--count", "40"])
    assert result.exit_code == 0, result.output
    assert "40 schedules, 0 broken" in result.output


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


@pytest.mark.parametrize(
    ("owner", "method", "bug", "breach"),
    [
        (Ledger, "write_off", Ledger.take_back, "weight was created"),
        (Ledger, "take_back", Ledger.write_off, "weight was lost"),
        (Ledger, "_sendable", lambda self, mass: mass, "over L kernels"),
        (View, "_shed", lambda self, peer_ids: None, "view is too large"),
        (View, "_learn", None, "ghost"),
        (Estimation, "_close", lambda self, now: setattr(self.round, "closed", True), "no recovery"),
    ],
)
def test_the_schedules_catch_a_planted_bug(owner, method, bug, breach, monkeypatch):
    monkeypatch.setattr(owner, method, bug)
    with pytest.raises(BrokenInvariantError, match=breach):
        for seed in range(40):
            Trial(seed).run()
