"""A simulated gateway whose clock is wrong, beside a hub whose clock is right."""

from random import Random

import numpy as np
import pytest

from dkde_node._holdings import delivering
from dkde_node._model.batch import Batch
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.gateways.dispatches import Card
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._simulator.network import Network
from dkde_node._simulator.schedules.gateways.device import Device
from dkde_node._simulator.schedules.history.process import EPOCH, Machine, Process

DEFINITION = Definition((Column("value"),), history_s=86_400)
YEAR_S = 365 * 86_400


class Field:
    def __init__(self, ahead_s):
        self.network, rng = Network(0, ProtocolSettings()), Random(0)
        machine = Machine("hub:7420", self.network.settings, 0.001)
        self.hub = Process(machine, self.network, [], rng, lambda _: None)
        self.device = Device(Card("default", 1, "pump", 900), self.network, lambda: [self.hub], rng)
        self.device.ahead_s = ahead_s
        self.device.reboot()

    def take(self, time=None):
        times = None if time is None else np.array([time])
        self.device.push("s", DEFINITION, Batch(np.ones((1, 1)), None, None, {"lot": ["0"]}, times))
        self.network.run_for(30)

    def delivered_times(self):
        self.device.call()
        self.network.run_for(15)
        slots = (part.slot for block in self.hub.history.blocks for part in block.parts)
        return sorted((slot.start + slot.end) / 2 - EPOCH for slot in slots)


@pytest.mark.parametrize("ahead_s", [-50 * YEAR_S, -3600, 3600, 3 * YEAR_S])
@pytest.mark.parametrize("is_set_meanwhile", [False, True])
def test_rows_of_a_board_that_boots_with_a_wrong_clock_get_their_true_times(
    ahead_s, is_set_meanwhile
):
    field = Field(ahead_s)
    field.take()
    field.device.ahead_s *= not is_set_meanwhile
    field.take()
    assert field.delivered_times() == pytest.approx([0, 30], abs=10)
    field.take()
    assert field.delivered_times() == pytest.approx([0, 30, 75], abs=10)
    (caller,) = field.hub.history.callers.expected
    assert caller.ahead_s == pytest.approx(field.device.ahead_s, abs=1)


def test_old_rows_that_bring_their_own_times_keep_them():
    field = Field(3600)
    field.take(EPOCH - 100)
    assert field.delivered_times() == pytest.approx([-100], abs=150)


def test_a_clock_that_jumps_ahead_deletes_no_row_that_waits():
    field = Field(0)
    field.take()
    field.device.ahead_s = 3 * YEAR_S
    field.device.reboot()
    field.take()
    assert delivering.rows_in(delivering.waiting(field.device.holdings)) == 2
    assert field.delivered_times() == pytest.approx([0, 30], abs=10)
