"""Every node of a cluster serves the density of the whole cluster's data.

The names in ``__all__`` and the module ``dkde_node.sklearn`` are the public API. Whatever starts
with an underscore may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from dkde_node._version import VERSION as __version__

if TYPE_CHECKING:
    from dkde_node._density.mixture import Mixture
    from dkde_node._density.sparse.public import sparse_kde

# Each name is imported at its first use, so that `dkde --help` does not wait for numpy.
_HOMES = {
    "Mixture": "dkde_node._density.mixture",
    "sparse_kde": "dkde_node._density.sparse.public",
}

__all__ = [
    "Mixture",
    "__version__",
    "sparse_kde",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
