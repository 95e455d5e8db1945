"""A deletion everywhere takes the same rows from every node, whatever each had merged before."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from dkde_node._daemon.pasts import Pasts
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.history.blocks import Block, Erasure
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.history import Arrival, History
from dkde_node._protocol.history.ladder import Slot
from dkde_node._protocol.history.notes import Note, Want
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.history.syncing import Syncer
from dkde_node._protocol.wire import v2_history as wire
from dkde_node._simulator.schedules.history.fleet import SCRAP
from tests.protocol.test_history_newcomers import new_fleet, start
from tests.support.recorder import Recorder

DEFINITION = Definition((Column("value"),), history_s=3600)
DELETED_AT = 1_800_000_100.0
DELETION = Arrival(erasures={"s": Erasure.of(DELETED_AT)})


def row(number, after_s, slot=0, era=0.0):
    """It weighs 2 ** number, so that a count says which rows are in it."""
    recorder = Recorder(DELETED_AT + after_s)
    recorder.define("s", DEFINITION)
    (part,) = recorder.push("s", np.ones(1), weights=np.array([2.0**number])).parts
    return replace(part, slot=Slot(1_800_000_000_000 + 10_000 * slot, 10_000), era=era)


def block(number, *parts):
    return Block(Cover.of(1, number), parts, DELETED_AT)


def holding(*blocks):
    """As they come over the wire."""
    return History().plus(Arrival(wire.read_blocks([*map(wire.spell_block, blocks)])), DELETED_AT)


def rows_in(history):
    count = round(history.counts.get("s", 0))
    return {number for number in range(count.bit_length()) if count >> number & 1}


def levelled(histories):
    """They hold the same batches, so only their deletions are left to compare."""
    while len({history.digest for history in histories}) > 1:
        for told in [Arrival(erasures=history.erasures) for history in histories]:
            histories = [history.plus(told, DELETED_AT) for history in histories]
    return histories


@pytest.mark.parametrize("seed", range(25))
def test_nodes_that_folded_differently_before_they_heard_end_with_the_same_rows(seed):
    rng = Random(seed)
    after_s = [rng.uniform(-20, 60) for _ in range(10)]
    blocks = [block(n, row(n, own_s, rng.randrange(3))) for n, own_s in enumerate(after_s)]
    blocks.append(block(10, row(10, 1, era=DELETED_AT)))
    histories = []
    for _ in range(3):
        rng.shuffle(blocks)
        folds = [Block.union(blocks[at : at + 2]) for at in range(0, len(blocks), 2)]
        histories.append(holding(*folds).plus(DELETION, DELETED_AT))
    histories = levelled(histories)
    until = histories[0].erasures["s"].until
    later = {n for n, own_s in enumerate(after_s) if DELETED_AT + own_s > until}
    assert list(map(rows_in, histories)) == [{10, *later}] * 3


def test_only_the_rows_up_to_the_last_that_was_merged_with_deleted_ones_go():
    blocks = [block(n, row(n, after_s)) for n, after_s in enumerate([-1, 1, 2, 3])]
    apart, folded = holding(*blocks), holding(Block.union(blocks[::2]), *blocks[1::2])
    apart, folded = (history.plus(DELETION, DELETED_AT) for history in (apart, folded))
    assert rows_in(apart) == {1, 2, 3}
    assert list(map(rows_in, levelled([apart, folded]))) == [{3}, {3}]


def test_a_node_that_delivers_days_late_loses_one_slice_and_costs_the_others_nothing():
    late = Outbox(2).plus([row(0, -5), row(1, 86_400), row(2, 60, slot=1)], DELETED_AT).closed()
    history = holding(block(0, row(3, 5))).plus(DELETION, DELETED_AT)
    assert rows_in(history.plus(Arrival(late.sealed), DELETED_AT)) == {2, 3}


@pytest.mark.parametrize(("late_s", "is_warned"), [(4, False), (100, True)])
def test_answers_warn_of_a_deletion_that_took_rows_from_well_after_it(late_s, is_warned):
    fleet = new_fleet()
    node = start(fleet, 1).node
    fleet.network.run_for(DELETED_AT + 200 - fleet.true_time)
    folded = Block.union([block(0, row(0, -1)), block(1, row(1, late_s))])
    history, status = holding(folded).plus(DELETION, DELETED_AT), node.status(fleet.network.now)
    caveats = Pasts().of_cluster(history, status, "s", DEFINITION, "cluster").caveats
    assert any("until 1800000200 without having heard" in text for text in caveats) == is_warned
    assert len(caveats) == is_warned


def test_a_block_travels_with_the_deletion_that_has_taken_rows_from_it():
    fleet = new_fleet()
    process = start(fleet, 1)
    fleet.push(process, SCRAP)
    fleet.network.run_for(15)
    fleet.erase(process)
    asked = Note(want=Want(process.history.blocks[0].head.mark, 0))
    answer = Syncer(process).answer(0.0, 0.0, 7, asked, 1.0, is_last_chance=False)
    assert answer.page.block is not None
    assert answer.erasures[SCRAP].at == pytest.approx(fleet.true_time)
