"""The one way out. Whatever leaves a node, by gossip or in an answer, has passed `released`."""

from collections.abc import Iterable, Mapping, Sequence

from dkde_node._density.kernels.coarsening import coarsen
from dkde_node._density.kernels.summaries import Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Column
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
    kept = declaration.holding(_heavy_enough(tiers, declaration.definition.columns))
    (fitted,) = within(SharedStreams([kept]), capacity).all
    return fitted


def _heavy_enough(
    tiers: Iterable[tuple[float, Summaries]], columns: Sequence[Column]
) -> Mapping[Label, Summary]:
    coarse: dict[Label, Summary] = {}
    for floor, summaries in tiers:
        if floor <= 0 and not coarse:
            return summaries
        for label, summary in summaries.items():
            if label not in coarse and (heavy := coarsen(summary, columns, floor)):
                coarse[label] = heavy
        if coarse.keys() >= summaries.keys():
            break
    return coarse
