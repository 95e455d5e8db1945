"""The stream that a node serves after a gathered round, by its arithmetic and its bytes alone."""

import numpy as np

from dkde_node._api.answers.subject import QueriedStream
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol.settings import ProtocolSettings
from dkde_node._protocol.streams import SharedStream, SharedStreams
from tests.support.answering import Asker
from tests.support.compact import decoded, encoded

DEFAULTS = ProtocolSettings()


def gathered(rows, columns=None, nodes=4, repeats=1, **fields):
    """An asker of the rows, dealt out to some nodes. Columns are named a, b, c... by default."""
    rows = np.asarray(rows, dtype=float).reshape(len(rows), -1)
    columns = tuple(columns or (Column(chr(97 + at)) for at in range(rows.shape[1])))
    definition = Definition(columns, **fields)

    def handed_over(own):
        summary = Summary.of_rows(columns, own, None, DEFAULTS.stored_kernels).scaled(repeats)
        streams = SharedStreams([SharedStream("s", definition, 0, {None: summary})])
        return decoded(encoded(DEFAULTS.forwardable(streams)))

    whole = SharedStreams.union([handed_over(own) for own in np.array_split(rows, nodes)])
    (served,) = decoded(encoded(DEFAULTS.fetchable(DEFAULTS.storable(whole)))).all
    return Asker(QueriedStream("s", definition, served.summaries))
