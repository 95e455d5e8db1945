"""Choose the compiled loops, or their numpy twins where those were not built.

DKDE_BACKEND=numpy chooses numpy in any case.
"""

import logging
import os
from typing import Literal

from dkde_node._density.kernels import numpy_loops

BACKEND: Literal["native", "numpy"] = "numpy"
loops = numpy_loops

if os.environ.get("DKDE_BACKEND") != "numpy":
    try:
        import dkde_node._density.kernels._native as _native
    except ImportError as error:
        logging.getLogger(__name__).warning(
            "The compiled loops are missing (%s), so the much slower numpy ones run. "
            "To get them, install a C compiler and Python's headers, then reinstall dkde-node.",
            error,
        )
    else:
        BACKEND = "native"
        loops = _native  # type: ignore[misc]  # its stub repeats the twins' signatures
