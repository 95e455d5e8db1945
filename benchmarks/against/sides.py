"""The two sides of a comparison. Each runs its own benchmarks on its own code, in a new process."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.measuring import Row
from tests.support.releases import installed

_HERE = Path(__file__).parent
_ROOT = _HERE.parents[1]

# What `--short` sets on both sides: fewer turns under load, a shorter rest between rounds, and
# less work for the slow peers, whose time is not compared.
_SHORT = {
    "serving": {"TURNS": 6},
    "gossip": {"INTERVAL_S": 10},
    "evaluation": {"POINTS": 1_000, "CHECKED": 50, "SKETCHED": 500},
}


@dataclass(frozen=True)
class Tree:
    title: str
    folder: Path  # holds benchmarks/ and tests/
    package_folder: Path  # holds dkde_node/

    def has(self, name: str) -> bool:
        return (self.folder / "benchmarks" / f"{name}.py").exists()

    def run(self, name: str, short: bool) -> list[Row]:
        constants = json.dumps(_SHORT.get(name, {}) if short else {})
        path = os.pathsep.join(map(str, [self.package_folder, self.folder]))
        start = time.monotonic()
        result = subprocess.run(
            [sys.executable, "-P", _HERE / "one_run.py", name, constants],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": path},
            stdout=subprocess.PIPE,
        )
        if result.returncode:
            raise click.ClickException(f"{name} failed on {self.title}")
        click.echo(f"Ran {name} on {self.title} in {time.monotonic() - start:.0f} s", err=True)
        return [Row(**fields) for fields in json.loads(result.stdout)]


CHECKOUT = Tree("the checkout", _ROOT, _ROOT)


@contextmanager
def release_tree(release: str) -> Iterator[Tree]:
    """Unpacked within the checkout, so that both sides' nodes write to the same disk."""
    with TemporaryDirectory(prefix=".bench-", dir=_HERE.parent) as scratch:
        archive = Path(scratch) / "benchmarks.zip"
        git = ["git", "-C", _ROOT, "archive", "--output", archive]
        subprocess.run(
            [*git, release, "benchmarks", "tests/__init__.py", "tests/support"], check=True
        )
        shutil.unpack_archive(archive, scratch)
        yield Tree(release, Path(scratch), installed(release))
