"""All that a data directory holds, whatever its format."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dkde_node._holdings.holdings import Holdings
from dkde_node._model.acknowledgement import Acknowledgement
from dkde_node._protocol.messages import Identity


@dataclass(frozen=True, slots=True)
class Contents:
    identity: Identity | None = None  # None before the first start
    cluster: str = ""
    peers: Mapping[int, str] = field(default_factory=dict)
    holdings: Holdings = field(default_factory=Holdings)
    acknowledged: Mapping[bytes, Acknowledgement] = field(default_factory=dict)  # the oldest first
    writes: int = 0  # how often the holdings or the acknowledgements have changed
    proven: float | None = None  # a Unix time that has surely come; see `Clocks`
