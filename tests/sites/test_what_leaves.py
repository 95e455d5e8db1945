"""No figure that a site sends, and no difference of two releases, stands for fewer than K rows."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from dkde_node._density.kernels import microaggregation
from dkde_node._holdings.site import batching
from dkde_node._holdings.site.backlog import Backlog
from tests.sites.eavesdropping import Leak, Trial


def run_all():
    return sum((Trial(seed).run().routes for seed in range(6)), Counter())


def test_a_peer_that_records_every_message_finds_no_figure_of_too_few_rows():
    routes = run_all()
    for kind in ("Exchange", "Exchanged", "HandOver", "Fetched", "Synced"):
        assert routes[kind, 2, True], routes
    assert routes["Exchange", 1, True], routes
    assert routes["Announce", 2, False], routes
    assert routes["differences"] > 100


def count_weights_as_rows(monkeypatch):
    for module in (microaggregation, batching):
        monkeypatch.setattr(module, "are_enough", lambda mass, _, least: np.asarray(mass >= least))


def cut_a_replacement_afresh(monkeypatch):
    sound = Backlog.to_replace
    monkeypatch.setattr(Backlog, "to_replace", lambda gone: replace(sound(gone), releases=()))


@pytest.mark.parametrize("plant", [count_weights_as_rows, cut_a_replacement_afresh])
def test_that_peer_finds_a_planted_leak(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(Leak):
        run_all()
