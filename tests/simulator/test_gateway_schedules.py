"""A quick batch of fault schedules for gateways, and proof that their checks can fail."""

import re
from dataclasses import replace

import pytest
from click.testing import CliRunner

from dkde_node._holdings import hosting
from dkde_node._protocol.gateways.visits import Fate
from dkde_node._protocol.history.callers import Callers
from dkde_node._protocol.history.historian import Historian
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._simulator.schedules.breach import BrokenInvariantError
from dkde_node._simulator.schedules.gateways.__main__ import main
from dkde_node._simulator.schedules.gateways.trial import GatewayTrial

pytestmark = pytest.mark.slow

FINDINGS = [48, 65]  # each of these once broke an invariant


def test_a_quick_batch_breaks_no_invariant():
    result = CliRunner().invoke(main, ["--count", "15"])
    assert result.exit_code == 0, result.output
    assert re.search(
        r"[1-9]\d* of which began with a week offline.* [1-9]\d* were cut", result.output
    )


@pytest.mark.parametrize("seed", FINDINGS)
def test_a_schedule_that_once_failed_delivers_every_row(seed):
    assert GatewayTrial(seed).run().rows


def under_a_new_id(self, batch, may_offer_first):
    return self.plus(batch.parts, batch.made_at).closed()


def trusting(cover, holdings, fate_of=hosting._fate_of):
    fate = fate_of(cover, holdings)
    return Fate.IN_HISTORY if fate is Fate.STORED else fate


def always_first(self, batch, may_offer_first, host=Outbox.hosting):
    return host(self, batch, True)


def an_hour_early(self, batch, may_offer_first, host=Outbox.hosting):
    parts = (
        replace(p, slot=p.slot._replace(start_ms=p.slot.start_ms - 3_600_000)) for p in batch.parts
    )
    return host(self, replace(batch, parts=tuple(parts)), may_offer_first)


# Each with the first seed that shows it, which only saves time: the search goes on from there.
PLANTED = {
    "a row counts twice": (Outbox, "hosting", under_a_new_id, 0),
    "a slice of another time": (Outbox, "hosting", an_hour_early, 0),
    "lacks rows": (Outbox, "hosting", always_first, 1),
    "go undelivered": (hosting, "_fate_of", trusting, 0),
    "lets rows": (Historian, "vouched_time", lambda self, now: self.shelf.wall(), 10),
    "last called": (Callers, "beyond", lambda self, known: (), 0),
}


@pytest.mark.parametrize("breach", PLANTED)
def test_the_schedules_catch_a_planted_bug(breach, monkeypatch):
    owner, name, bug, first_seed = PLANTED[breach]
    monkeypatch.setattr(owner, name, bug)
    for seed in range(first_seed, first_seed + 100):
        try:
            GatewayTrial(seed).run()
        except BrokenInvariantError as error:
            if re.search(breach, str(error)):
                return
    pytest.fail("no schedule shows it")
