"""Every node of a cluster serves the density of the whole cluster's data.

The names in ``__all__`` and the module ``dkde_node.sklearn`` are the public API. Whatever starts
with an underscore may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dkde_node._errors import (
    AccessError,
    AnswerWarning,
    BusyError,
    ConflictError,
    DkdeError,
    InputError,
    LimitError,
    NoDataError,
    StorageError,
    UnknownStreamError,
    UnreachableError,
)
from dkde_node._version import VERSION as __version__

if TYPE_CHECKING:
    from dkde_node._api.shapes.operations import Receipt
    from dkde_node._client.breakdown import Breakdown
    from dkde_node._client.client import AsyncClient, Client
    from dkde_node._client.queries import Classification, Grid
    from dkde_node._client.snapshot import Snapshot
    from dkde_node._client.stream import AsyncStream, Stream
    from dkde_node._density.mixture import Mixture
    from dkde_node._density.results import Explanation, Interval
    from dkde_node._density.sparse.public import sparse_kde
    from dkde_node._model.definition import Column

# Each name is imported at its first use, so that `dkde --help` does not wait for numpy.
_HOMES = {
    "AsyncClient": "dkde_node._client.client",
    "AsyncStream": "dkde_node._client.stream",
    "Breakdown": "dkde_node._client.breakdown",
    "Classification": "dkde_node._client.queries",
    "Client": "dkde_node._client.client",
    "Column": "dkde_node._model.definition",
    "Explanation": "dkde_node._density.results",
    "Interval": "dkde_node._density.results",
    "Grid": "dkde_node._client.queries",
    "Receipt": "dkde_node._api.shapes.operations",
    "Snapshot": "dkde_node._client.snapshot",
    "Stream": "dkde_node._client.stream",
    "Mixture": "dkde_node._density.mixture",
    "sparse_kde": "dkde_node._density.sparse.public",
}

__all__ = [
    "AccessError",
    "AnswerWarning",
    "AsyncClient",
    "AsyncStream",
    "Breakdown",
    "BusyError",
    "Classification",
    "Client",
    "Column",
    "ConflictError",
    "DkdeError",
    "Explanation",
    "Grid",
    "InputError",
    "Interval",
    "LimitError",
    "Mixture",
    "NoDataError",
    "Receipt",
    "Snapshot",
    "StorageError",
    "Stream",
    "UnknownStreamError",
    "UnreachableError",
    "__version__",
    "sparse_kde",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
