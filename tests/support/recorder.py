"""One node's holdings through rounds of a history, with no socket and on a clock of its own."""

from dataclasses import replace
from itertools import count

import numpy as np

from dkde_node._api.answers.memory import Memory
from dkde_node._api.answers.subject import Subject
from dkde_node._holdings import defining, recording
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.ingest import ingest
from dkde_node._holdings.past import Past, Slices
from dkde_node._holdings.slices import Sizing
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.batch import Batch
from dkde_node._model.offered import Offered
from dkde_node._model.provenance import Provenance
from dkde_node._protocol.history.blocks import Block, Link
from dkde_node._protocol.history.history import Arrival
from dkde_node._protocol.settings import ProtocolSettings

SIZING = Sizing.of(ProtocolSettings())
_WHOLE = Provenance("cluster", 1, 0.0, converged=True, imbalance=0.0, nodes=1)


class Recorder:
    def __init__(self, time, offset_s=0.0):
        self.time, self.period_s, self.holdings = time, 5.0, Holdings()
        self._offset_s, self._links = offset_s, count()

    @property
    def around(self):
        now = self.time - self._offset_s
        return Surroundings(now, SIZING, self.period_s, offset_s=self._offset_s)

    def define(self, name, definition):
        self.holdings = defining.define(self.holdings, name, definition, self.around)

    def push(self, name, values, tags=None, times=None, labels=None, weights=None):
        """As one node's batch of this round."""
        values = np.reshape(values, (len(values), -1)).astype(float)
        batch = Batch(values, labels, weights, tags or {}, times)
        offered, was = Offered(values.shape[1], tags=list(batch.tags)), self.holdings
        intake = ingest(was.streams[name], offered, [batch], was, self.around)
        self.holdings = was.with_stream(intake.stream, intake.parts, self.time)
        return intake

    def seal(self):
        self.holdings = recording.sealed(self.holdings)

    def end_round(self, period_s=5.0):
        """All batches become the next block of one chain, as a round's root makes it."""
        self.seal()
        if batches := self.holdings.outbox.sealed:
            block = replace(Block.union(batches, Link(1, next(self._links))), made_at=self.time)
            self.holdings = recording.taking(self.holdings, [Arrival([block])], self.around)
        self.time, self.period_s = self.time + period_s, period_s
        held = self.holdings.at(self.around.now)
        self.holdings = recording.aged(held, self.around, self.time, self.time)

    def subjects(self, name):
        definition = self.holdings.streams[name].definition
        parts = self.holdings.history.by_stream.get((name, definition.columns), ())
        spans = [(part.slot.start, part.slot.end, part.packed) for part in parts]
        slices = Slices(name, definition, spans, Memory(1 << 24))
        past = Past(slices, self.time, definition.history_s)
        span = past.span(None, 0)
        return lambda scope: Subject(past.stream(span, ()), _WHOLE, past=past, span=span)
