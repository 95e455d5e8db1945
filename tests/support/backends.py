"""Run the density's functions on the numpy loops, whichever were chosen at import."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from dkde_node._density.kernels import (
    evaluation,
    numpy_loops,
    reduction,
    series_merging,
    summarising,
)


@contextmanager
def on_numpy():
    with ExitStack() as stack:
        for module in (evaluation, reduction, series_merging, summarising):
            stack.enter_context(patch.object(module, "loops", numpy_loops))
        yield
