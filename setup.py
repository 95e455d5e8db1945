"""Build the compiled loops; the rest of the packaging is in pyproject.toml.

Without a compiler the install goes on and the numpy loops run, unless DKDE_REQUIRE_NATIVE=1.
"""

import os
from pathlib import Path

from setuptools import Extension, setup

SOURCES = Path("dkde_node/_density/kernels/native")

native = Extension(
    "dkde_node._density.kernels._native",
    sources=sorted(path.as_posix() for path in SOURCES.glob("*.c")),
    depends=sorted(path.as_posix() for path in SOURCES.glob("*.h")),
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
    # The two maths flags let comparisons and roots vectorise. Neither changes a result.
    extra_compile_args=["-O3", "-fno-trapping-math", "-fno-math-errno", "-fvisibility=hidden"],
    libraries=["m"] if os.name == "posix" else [],
    optional=os.environ.get("DKDE_REQUIRE_NATIVE") != "1",
)

setup(ext_modules=[native], options={"bdist_wheel": {"py_limited_api": "cp311"}})
