"""What only a long run or an odd clock shows of a history: its size, and whose time it goes by."""

import pytest

from dkde_node._protocol.history.blocks import Block, Link
from dkde_node._protocol.history.clocks import Clocks
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.folding import folded
from dkde_node._protocol.history.history import Arrival, History

PERIOD_S, HOUR_S, YEAR_S, EPOCH = 5.0, 3600.0, 3e7, 1.8e9


def grown(blocks, chains, first_round, step_s=PERIOD_S):
    """With a block for each round, in the chain that is given for it."""
    places = {}
    for number, chain in enumerate(chains, first_round):
        places[chain] = place = places.get(chain, -1) + 1
        new = Block(Cover.of(chain, place), (), number * step_s, link=Link(chain, place))
        blocks = folded([*blocks, new], number * step_s, PERIOD_S)
    return blocks


def test_a_chain_of_two_thousand_rounds_takes_two_dozen_blocks():
    blocks = grown([], [1] * 2000, 0)
    assert sum(block.cover.size for block in blocks) == 2000
    assert len(blocks) <= 24


def test_the_blocks_stay_few_when_every_round_ends_its_chain():
    blocks = grown([], range(400), 0, step_s=300)
    assert sum(block.cover.size for block in blocks) == 400
    assert len(blocks) <= 200


def test_two_sides_that_fold_a_full_history_apart_for_hours_lose_no_batch():
    shared = grown([], range(250), 0, step_s=300)
    left, right = (grown(shared, range(at, at + 60), 250, step_s=300) for at in (1000, 2000))
    joined = History(tuple(left)).plus(Arrival(right), 310 * 300)
    assert joined.cover.size == 250 + 60 + 60


class Machine:
    def __init__(self, ahead_s=0.0):
        self.now, self.ahead_s = 0.0, ahead_s
        self.clocks = Clocks(lambda: EPOCH + self.now + self.ahead_s, self.now)

    def run(self, seconds, peers_ahead_s=(), nodes=3):
        for _ in range(10):
            self.now += seconds / 10
            for peer, ahead_s in enumerate(peers_ahead_s):
                self.clocks.read(peer, f"peer{peer}:1", None, EPOCH + ahead_s, self.now, nodes)
            self.clocks.keep_time(self.now, PERIOD_S, is_blank=False)

    def error_s(self, reading):
        return reading(self.now) - EPOCH - self.now


@pytest.mark.parametrize("jump_s", [YEAR_S, -YEAR_S])
def test_a_node_that_is_cut_off_keeps_the_agreed_time_when_its_clock_jumps(jump_s):
    machine = Machine()
    machine.run(60, [0, 0])
    machine.run(HOUR_S)
    machine.ahead_s = jump_s
    machine.run(10 * HOUR_S)
    for reading in machine.clocks.time, machine.clocks.widen_at, machine.clocks.delete_at:
        assert machine.error_s(reading) == pytest.approx(0, abs=1)
    assert machine.clocks.own_skew("me", machine.now).ahead_s == pytest.approx(jump_s)


def test_a_cluster_whose_clocks_are_all_set_right_follows_them():
    machine = Machine(-HOUR_S)
    machine.run(60, [-HOUR_S, -HOUR_S])
    machine.ahead_s = 0
    machine.run(60, [0, 0])
    assert machine.error_s(machine.clocks.time) == 0
    assert machine.clocks.own_skew("me", machine.now) is None


def test_a_jump_of_every_clock_deletes_rows_at_most_a_tenth_sooner():
    machine = Machine()
    machine.run(60, [0, 0])
    machine.ahead_s = YEAR_S
    machine.run(10 * HOUR_S, [YEAR_S, YEAR_S])
    assert 0 <= machine.error_s(machine.clocks.delete_at) <= HOUR_S + 1


def test_two_wrong_clocks_do_not_outvote_a_newcomer_to_five_nodes():
    machine = Machine()
    machine.run(60, [YEAR_S, YEAR_S], nodes=5)
    assert machine.error_s(machine.clocks.time) == 0


def test_two_nodes_that_disagree_let_rows_go_by_the_earlier_clock():
    machine = Machine(HOUR_S)
    machine.run(60, [0], nodes=2)
    assert machine.error_s(machine.clocks.delete_at) == pytest.approx(0, abs=1)
