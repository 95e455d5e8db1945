"""One small message of every kind. tests/fixtures/wire-v1 holds them as version 1 wrote them."""

import numpy as np

from dkde_node._density.kernels.sets import Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column, Definition
from dkde_node._protocol import messages as m
from dkde_node._protocol.gossip.census import Census
from dkde_node._protocol.gossip.mass import Mass
from dkde_node._protocol.streams import SharedStream, SharedStreams


def _summary(weights, means, covariances, minimum, maximum):
    kernels = Kernels(*(np.array(part, float) for part in (weights, means, covariances)))
    return Summary(kernels, np.array(minimum, float), np.array(maximum, float), 4.5)


_COLUMNS = Column("rtt_ms", "log"), Column("load", lower=0, upper=1)
_STREAMS = SharedStreams(
    [
        SharedStream(
            "requests",
            Definition(_COLUMNS, (0.1, 0.05), window_s=300, min_kernel_weight=2),
            7,
            {
                None: _summary(
                    [1.5, 3], [[1, 0.25], [2, 0.5]], [[[0, 0], [0, 0]], [[4, 0.5], [0.5, 0.125]]],
                    [0.5, 0], [90, 1],
                ),
                "süd": _summary([2], [[3, 0.75]], [[[1, 0], [0, 0]]], [7, 0.75], [55, 0.75]),
            },
        ),
        SharedStream("wind", Definition((Column("heading", period=360),), "scott"), 0, {}),
    ],
    left_out=["zeta"],
)  # fmt: skip
_MASS = Mass(Census(0.75, 0.25, ((11, 0.5), (1 << 62, 0.25))), _STREAMS)
_CLOCK = m.Clock(2, 1.25, m.Pace(5.0, 5.0), m.Pace(5.0, 60.0))
_HEADER = m.Header("default", m.Identity(1 << 62, 3), "10.0.0.1:7420", m.Pace(5.0, 5.0), _CLOCK)
_VIEW = (
    m.Descriptor(m.Identity(21, 1), "[::1]:7421", 0),
    m.Descriptor(m.Identity(22, 2), "https://peer.example:7422", 1500),
)
_STAMP = m.Stamp(1, 1.5, 12, 0.03125)

EXAMPLES = {
    "greeting": m.Greeting(_HEADER, _VIEW),
    "greeted": m.Greeted(_HEADER, _VIEW, _STAMP),
    "exchange": m.Exchange(_HEADER, m.Identity(21, 1), 99, _MASS, final=False),
    "exchanged": m.Exchanged(_HEADER, _MASS),
    "fetch": m.Fetch(_HEADER),
    "fetched": m.Fetched(_HEADER, _STAMP, _STREAMS),
    "farewell": m.Farewell(_HEADER),
    "refusal": m.Refusal(_HEADER, "other-round"),
}
