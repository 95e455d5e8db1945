"""Print the requirements of ./pyproject.toml, one a line; with --build, the build's too."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
print(*project["project"]["dependencies"], sep="\n")
if "--build" in sys.argv:
    print(*project["build-system"]["requires"], sep="\n")
