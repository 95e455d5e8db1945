"""Disk space that is set aside, so that a node can still delete a stream when the disk is full.

SQLite needs room even to delete. With the reserve given back, there is enough to write the whole
database anew without the stream, and then to drop the old one.
"""

import os
from contextlib import suppress
from pathlib import Path

_STEP_BYTES = 64 * 1024


class Reserve:
    def __init__(self, directory: Path) -> None:
        self._path = directory / "dkde.reserve"
        self._covers_bytes = 0

    def cover(self, database_bytes: int) -> None:
        """Raises `OSError` if the space is not there, and then takes none of it."""
        if database_bytes <= self._covers_bytes:
            return
        with self._path.open("ab", buffering=0) as file:
            had = file.tell()
            try:
                while file.tell() < 1.125 * database_bytes + _STEP_BYTES:
                    file.write(os.urandom(_STEP_BYTES))  # zeros may be stored in no space at all
            except OSError:
                with suppress(OSError):
                    file.truncate(had)
                raise
        self._covers_bytes = database_bytes

    def give_back(self) -> None:
        self._covers_bytes = 0
        self._path.unlink(missing_ok=True)
