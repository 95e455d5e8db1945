"""The peak memory of `dkde push`, for a table in each format and for one of ten times its rows."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import Row
from tests.support.formats import FORMATS, written
from tests.support.nodes import Cluster

ROWS = 100_000
_HELD_WHOLE = {"xlsx": 10_000, "json": 50_000}  # rows; these have stated limits instead of a target
# The peak that `wait4` gives would include this process's own, which a child starts with.
_PUSH = """
import atexit, sys
from dkde_node._cli.main import main
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
main()
"""


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as name, Cluster(Path(name)) as cluster:
        url = cluster.start().url
        return [_row(format, Path(name), url) for format in FORMATS]


def _row(format: str, folder: Path, url: str) -> Row:
    rows = _HELD_WHOLE.get(format, ROWS)
    few, many = (_peak_mib(format, count, folder, url) for count in (rows, 10 * rows))
    return Row(
        f"memory to push {10 * rows:,} rows of {format}",
        f"{rows:,} rows",
        many / few,
        None if format in _HELD_WHOLE else 1.1,
        figures=f"{many:.0f} MiB against {few:.0f} MiB",
        lower_is_better=True,
    )


def _peak_mib(format: str, rows: int, folder: Path, url: str) -> float:
    x, y = np.random.default_rng(0).normal(size=(2, rows)).round(4).tolist()
    path = folder / f"table.{format}"
    path.write_bytes(written({"site": ["north", "south"] * (rows // 2), "x": x, "y": y}, format))
    command = [sys.executable, "-c", _PUSH, "push", str(path), "--label", "site", "--node", url]
    told = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert f"accepted {rows:,} rows" in told, told
    return int(told.split()[-1]) / 1024
