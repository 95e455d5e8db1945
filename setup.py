"""Build the compiled loops; the rest of the packaging is in pyproject.toml.

Without a compiler the install goes on and the numpy loops run, unless DKDE_REQUIRE_NATIVE=1.
"""

import os
from pathlib import Path

from setuptools import Extension, setup


def native(package: str) -> Extension:
    """The package's `_native` module, from the sources in its folder `native`."""
    sources = Path(*package.split("."), "native")
    return Extension(
        f"{package}._native",
        sources=sorted(path.as_posix() for path in sources.glob("*.c")),
        depends=sorted(path.as_posix() for path in sources.glob("*.h")),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        # The two maths flags let comparisons and roots vectorise. Neither changes a result.
        extra_compile_args=["-O3", "-fno-trapping-math", "-fno-math-errno", "-fvisibility=hidden"],
        libraries=["m"] if os.name == "posix" else [],
        optional=os.environ.get("DKDE_REQUIRE_NATIVE") != "1",
    )


setup(
    ext_modules=[native("dkde_node._density.kernels"), native("dkde_node._daemon.statsd")],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
