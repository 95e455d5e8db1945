"""The one way out. Whatever leaves a node, by gossip or in an answer, has passed `released`."""

from collections.abc import Iterable

from dkde_node._density.kernels.coarsening import coarsen
from dkde_node._density.kernels.summary import Summary
from dkde_node._holdings.slices import Summaries
from dkde_node._model.names import Label
from dkde_node._protocol.fitting import Capacity, within
from dkde_node._protocol.streams import SharedStream, SharedStreams


def released(
    declaration: SharedStream, tiers: Iterable[tuple[float, Summaries]], capacity: Capacity
) -> SharedStream:
    """With no row in a kernel lighter than its floor, and no more labels than a cluster holds.

    A tier is a floor and all the rows whose own floor is no higher, the highest tier first. Each
    label leaves in the first tier that it is heavy enough for. So a few rows that were taken under
    a mistaken floor hold back only themselves.
    """
    columns = declaration.definition.columns
    coarse: dict[Label, Summary] = {}
    for floor, summaries in tiers:
        for label, summary in summaries.items():
            if label not in coarse and (heavy := coarsen(summary, columns, floor)):
                coarse[label] = heavy
        if coarse.keys() >= summaries.keys():
            break
    (fitted,) = within(SharedStreams([declaration.holding(coarse)]), capacity).all
    return fitted
