"""Earlier releases, installed from this repository's history, for tests and benchmarks.

A release runs on this Python and its libraries, in a process of its own:

    cluster.start(env=environment("dc4f761"))
    dkde("status", env=environment("dc4f761"))
"""

import fcntl
import shutil
import sys
import tempfile
from pathlib import Path
from subprocess import check_call

RELEASES = [  # oldest first
    "dc4f761",
]

_ROOT = Path(__file__).parents[2]
_CACHE = _ROOT / ".releases"


def installed(release):
    """The folder that holds the release's package. The first call builds it, with no network."""
    folder = _CACHE / f"{release}-{sys.implementation.cache_tag}"
    _CACHE.mkdir(exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
                _build(release, Path(scratch)).rename(folder)
    return folder


def environment(release):
    """The variables under which `sys.executable` imports the release, from any directory."""
    return {"PYTHONPATH": str(installed(release)), "PYTHONSAFEPATH": "1"}


def _build(release, scratch):
    archive, source, target = scratch / "source.zip", scratch / "source", scratch / "target"
    check_call(["git", "-C", _ROOT, "archive", "--output", archive, release])
    shutil.unpack_archive(archive, source)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    check_call([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", target, source])
    return target
