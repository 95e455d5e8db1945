"""The one way out. Whatever leaves a node, by gossip or in an answer, has passed `released`."""

from dkde_node._density.kernels.coarsening import coarsen
from dkde_node._protocol.fitting import Capacity, within
from dkde_node._protocol.streams import SharedStream, SharedStreams


def released(whole: SharedStream, floor: float, capacity: Capacity) -> SharedStream:
    """With no kernel lighter than the floor, and with no more labels than a cluster holds."""
    (fitted,) = within(SharedStreams([whole]), capacity).all
    columns = whole.definition.columns
    coarse = {label: coarsen(part, columns, floor) for label, part in fitted.summaries.items()}
    return fitted.holding({label: part for label, part in coarse.items() if part is not None})
