"""A node that has just come knows too little to speak for the cluster's history."""

from random import Random

from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.history.notes import Note
from dkde_node._protocol.messages import Sync
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._simulator.data import streams_of
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.history.fleet import KEPT, Fleet
from dkde_node._simulator.schedules.history.process import Machine
from tests.support.wire_examples import BLOCK, EXAMPLES_2


def new_fleet():
    definition = Definition((Column("value"),), window_s=10, history_s=3600)
    network = Network(settings=ProtocolSettings(mixing="gather", cycle_s=0.5, round_cycles=10))
    return Fleet(network, definition, Random(0), say=lambda line: None)


def start(fleet, number):
    return fleet.start(Machine(f"node{number}:7420", fleet.network.settings, commit_s=0.01))


def test_a_newcomer_that_deletes_a_stream_before_it_reaches_its_seeds_erases_nothing():
    fleet = new_fleet()
    old = [start(fleet, number) for number in (1, 2)]
    fleet.push(old[0])
    fleet.network.run_for(15)
    new = start(fleet, 3)
    fleet.network.partition([process.host for process in old], [new.host])
    fleet.push(new)
    new.delete(KEPT, everywhere=False)
    fleet.network.run_for(20)
    fleet.network.heal()
    fleet.network.run_for(15)
    assert {process.directory.held for process in fleet.running} == {fleet.register.all}


def test_meeting_another_newcomer_does_not_end_the_warning_of_one_that_is_fetching():
    fleet = new_fleet()
    network, first, _ = fleet.network, start(fleet, 1), start(fleet, 2)
    network.run_for(1)
    assert not first.node.status(network.now).is_behind
    old = BLOCK.head._replace(made_at=fleet.true_time - 600)
    first.node.on_request(network.now, Sync(EXAMPLES_2["knock"].header, Note(heads=(old,))))
    network.run_for(2)  # the two greet each other, while the third takes its time with a page
    assert first.node.status(network.now).is_behind


def test_slices_widen_beside_a_node_that_cannot_tell_the_time():
    fleet = new_fleet()
    new = start(fleet, 1)
    fleet.network.add(streams_of([1.0]), [new.name], address="old:7420", is_first_release=True)
    fleet.push(new)
    fleet.network.run_for(20)
    assert new.node.historian.clocks.widen_at(fleet.network.now) > fleet.true_time - 1
