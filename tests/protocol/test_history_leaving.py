"""A node that leaves hands its last rows to a peer, or knows that it has not."""

from dkde_node._protocol.history.syncing import Syncer
from tests.protocol.test_history_newcomers import new_fleet, start


def pair_with_a_last_row():
    fleet = new_fleet()
    staying, leaving = (start(fleet, number) for number in (1, 2))
    fleet.push(leaving)
    fleet.network.run_for(17)
    fleet.push(leaving)
    return fleet, staying, leaving


def test_a_peer_that_stalls_through_the_farewell_still_gets_the_last_rows():
    fleet, staying, leaving = pair_with_a_last_row()
    fleet.network.freeze(staying.host)
    leaving.leave()
    fleet.network.run_for(3)
    fleet.network.thaw(staying.host)
    fleet.network.run_for(10)
    assert staying.directory.held == fleet.register.all
    assert not leaving.node.historian.has_stranded_rows


def test_a_peer_that_answers_but_fetches_nothing_does_not_count_as_holding_the_rows(monkeypatch):
    fleet, staying, leaving = pair_with_a_last_row()
    monkeypatch.setattr(Syncer, "_plan", lambda *_: None)
    leaving.leave()
    fleet.network.run_for(10)
    assert staying.directory.held != fleet.register.all
    assert leaving.node.historian.has_stranded_rows
