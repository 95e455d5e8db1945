"""What the catalog keeps of the work of queries, and what it lets go."""

import gc
import weakref
from types import SimpleNamespace

import numpy as np

from dkde_node._api.answers.subject import Choice
from dkde_node._daemon import catalog as catalog_module
from dkde_node._daemon.catalog import Catalog
from dkde_node._holdings.holdings import Baseline, Holdings
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.definition import Column, Definition
from dkde_node._model.provenance import Provenance
from tests.support.answering import model_of


def frozen(rows, labels=None):
    model = model_of(rows, labels=labels)
    provenance = Provenance("cluster", 1, 0.0, True, 0.0, 1)
    return Holdings(baselines={"s": Baseline(model.definition, model.summaries, provenance, 0.0)})


def catalog_of(keeper):
    status = SimpleNamespace(now=0.0, estimate=None, heard=(), has_first_release=False)
    return Catalog(keeper, lambda: status, lambda _: False)


def test_a_kde_is_kept_until_its_data_has_gone():
    keeper = SimpleNamespace(holdings=frozen([1, 2, 3]))
    catalog = catalog_of(keeper)
    kde = weakref.ref(catalog.subjects("s")("baseline").stream.kde(Choice()))
    catalog.forget_vanished()
    assert catalog.subjects("s")("baseline").stream.kde(Choice()) is kde()
    keeper.holdings = frozen([4, 5, 6])
    catalog.forget_vanished()
    gc.collect()
    assert kde() is None


def test_a_query_of_a_stream_with_history_leaves_no_cycle_that_holds_its_data():
    definition = Definition((Column("x"),), history_s=3600)
    held = LocalStream("s", definition, Sizing(256, "balanced"))
    keeper = SimpleNamespace(holdings=Holdings(streams={"s": held}))
    catalog = catalog_of(keeper)
    gc.disable()
    try:
        queried = weakref.ref(catalog.subjects("s")("local").stream)
        keeper.holdings = Holdings()
        catalog.forget_vanished()
        assert queried() is None
    finally:
        gc.enable()


def test_a_walk_over_many_labels_leaves_few_tables_and_the_same_answers(monkeypatch):
    monkeypatch.setattr(catalog_module, "_KEPT_TABLES", 10)
    catalog = catalog_of(SimpleNamespace(holdings=frozen(np.arange(50), list(map(str, range(50))))))
    for value in [*range(50), *range(50)]:
        stream = catalog.subjects("s")("baseline").stream
        assert stream.kde(Choice(str(value))).table(0).quantile([0.5]) == value
        catalog.forget_vanished()
        assert sum(len(kde.tables) for kde in stream.made) <= 10
