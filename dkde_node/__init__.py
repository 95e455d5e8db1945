"""Every node of a cluster serves the density of the whole cluster's data.

The names in ``__all__`` and the module ``dkde_node.sklearn`` are the public API. Whatever starts
with an underscore may change in any release.
"""

from dkde_node._version import VERSION as __version__

__all__ = ["__version__"]
