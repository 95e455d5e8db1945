"""Ask the queries in-process, by the same paths and parameters as over HTTP."""

import json

import msgspec
import numpy as np

from dkde_node._api.answers.subject import QueriedStream, Subject
from dkde_node._api.queries import QUERIES
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._model.provenance import Provenance
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from dkde_node._protocol.wire.v2_streams import as_received

ROUTES = {(query.method, query.path): query for query in QUERIES.values()}


def model_of(rows, columns=None, labels=None, weights=None, limit=256, **fields):
    """A model of rows. Columns are plain and named a, b, c... unless they are given."""
    rows = np.asarray(rows, dtype=float).reshape(len(rows), -1)
    columns = tuple(columns or (Column(chr(97 + at)) for at in range(rows.shape[1])))
    labels = np.array([None] * len(rows) if labels is None else labels, dtype=object)
    summaries = {}
    for label in set(labels):
        own = labels == label
        own_weights = None if weights is None else np.asarray(weights, dtype=float)[own]
        summaries[label] = Summary.of_rows(columns, rows[own], own_weights, limit)
    return QueriedStream("s", Definition(columns, **fields), summaries)


def pairs_of(parameters):
    """A list stands for a repeated parameter."""
    return [
        (name, str(value))
        for name, values in parameters.items()
        for value in (values if isinstance(values, list) else [values])
    ]


class Asker:
    """One model in every scope, except those that are given their own."""

    def __init__(self, model, **by_scope):
        self.model, self._by_scope = model, by_scope

    def subjects(self, scope):
        return Subject(
            self._by_scope.get(scope, self.model), Provenance(scope, 1, 0.5, True, 0.0, 1)
        )

    def get(self, path, **parameters):
        return self._ask(ROUTES["GET", path], b"", parameters)

    def post(self, path, body, **parameters):
        return self._ask(ROUTES["POST", path], json.dumps(body).encode(), parameters)

    def _ask(self, query, data, parameters):
        parsed = query.parse_parameters(pairs_of(parameters))
        answer = query.run(self.subjects, parsed, query.parse_body(data))
        encoded = msgspec.json.encode(answer)
        # NaN is encoded as null, so this also shows that the answer held none.
        assert msgspec.json.decode(encoded, type=query.answer) == answer
        return json.loads(encoded)


def asker(rows, *arguments, **options):
    return Asker(model_of(rows, *arguments, **options))


def gossiped_models(models, cycles=15):
    """Each node's model after a round, by the exchange's arithmetic and its bytes on the wire."""
    rng, count, definition = np.random.default_rng(0), len(models), models[0].definition
    columns = definition.columns
    states = [SharedStream("s", definition, 0, model.summaries) for model in models]

    def changed(state, change):
        summaries = {label: change(summary) for label, summary in state.summaries.items()}
        return SharedStream("s", definition, 0, summaries)

    def sent(state):
        (arrived,) = as_received(ProtocolSettings().sendable(SharedStreams([state]))).all
        return arrived

    for caller in list(range(count)) * cycles:
        callee = (caller + rng.integers(1, count)) % count
        halves = {n: changed(states[n], lambda s: s.scaled(0.5)) for n in (caller, callee)}
        for node, peer in ((caller, callee), (callee, caller)):
            both = halves[node].joined(sent(halves[peer]))
            states[node] = changed(both, lambda s: s.reduced(256, columns=columns))
    wholes = [changed(state, lambda s: s.scaled(count)) for state in states]
    return [QueriedStream("s", definition, whole.summaries) for whole in wholes]
