"""The data directory itself: its lock, and the note that stays in it after a loss."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from dkde_node._daemon.storage.database import LockedError, sync

_LONGEST_NOTE = 4096  # characters, in a warning


class Directory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._note = path / "LOST.txt"
        self._unwritten_loss: str | None = None  # on a full disk
        self._lock: int | None = None

    def lock(self) -> None:
        """SQLite's own lock does not last while the database is replaced."""
        self.unlock()
        self._lock = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LockedError(self.path) from None
        except OSError:
            pass  # some network file systems cannot lock a directory

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
        self._lock = None

    def note_loss(self, text: str) -> None:
        self._unwritten_loss = f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())}: {text}"

    def write_note(self) -> bool:
        """Whether all that was noted is on the disk."""
        if self._unwritten_loss is not None:
            with suppress(OSError):
                with self._note.open("a", encoding="utf-8", errors="replace") as note:
                    note.write(self._unwritten_loss + "\n")
                sync(self._note)
                sync(self.path)
                self._unwritten_loss = None
        return self._unwritten_loss is None

    @property
    def loss(self) -> str | None:
        """It outlasts restarts, until someone has read the note and deleted it."""
        with suppress(OSError):
            lines = self._note.read_text("utf-8", "replace").splitlines()
            if lines and self._unwritten_loss is None:
                return f"{lines[-1][:_LONGEST_NOTE]}. Delete {self._note} to clear this warning"
        return self._unwritten_loss
