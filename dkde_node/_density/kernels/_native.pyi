from dkde_node._density.kernels.numpy_loops import fuse_copies as fuse_copies
from dkde_node._density.kernels.numpy_loops import log_density as log_density
from dkde_node._density.kernels.numpy_loops import merge_cheapest as merge_cheapest
from dkde_node._density.kernels.numpy_loops import pack_mixtures as pack_mixtures
from dkde_node._density.kernels.numpy_loops import place as place
from dkde_node._density.kernels.numpy_loops import reduce_series as reduce_series
from dkde_node._density.kernels.numpy_loops import split_rows as split_rows
from dkde_node._density.kernels.numpy_loops import unpack_mixtures as unpack_mixtures

# Its twin is `_read_one_by_one` in queries/figures.py.
def read_tables(
    first: tuple[object, ...],
    second: tuple[object, ...],
    levels: object,
    normal: object,
    logarithmic: bool,
    distances: object,
) -> int: ...
