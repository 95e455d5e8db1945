"""The SQLite file: open it, notice when it is taken away, and replace it whole.

A database that is refused keeps all that it holds.
"""

import errno
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from dkde_node._daemon.storage.migrations import NEWEST, READERS
from dkde_node._daemon.storage.sealing import DamageError
from dkde_node._errors import StorageError, UnusableStorageError

_APPLICATION_ID = int.from_bytes(b"dkde")


class LockedError(StorageError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is locked: another node is using it; give each node its own --data-dir"
        )


class Database:
    def __init__(self, directory: Path) -> None:
        self.path = directory / "dkde.sqlite3"
        self.connection: sqlite3.Connection | None = None  # None while there is no database
        self.version: int | None = None
        self._log = directory / "dkde.sqlite3-wal"
        self._draft = directory / "dkde.sqlite3.draft"
        self._successor = directory / "dkde.sqlite3.next"  # a finished draft
        self._page_bytes = 0
        self._as_left: list[os.stat_result | None] = [None, None]

    def open(self) -> None:
        if self._successor.exists():
            self._install_successor()
        main, log = self._stats()
        if main is not None and main.st_size:
            self._connect()
        elif log is not None and log.st_size:  # SQLite would delete it
            raise DamageError("it is empty or missing, but its write-ahead log is not")
        self._as_left = self._stats()

    def close(self) -> None:
        if self.connection is not None:
            self.connection.close()
        self.connection = self.version = None

    def is_as_left(self) -> bool:
        """An open file takes writes even after it was removed or overwritten, and they are lost."""
        return self._are_same(self._stats(), untouched=True)

    def note_own_write(self) -> bool:
        """Whether it went to files that are still in place."""
        stats = self._stats()
        if in_place := self._are_same(stats, untouched=False):
            self._as_left = stats
        return in_place

    def _are_same(self, stats: list[os.stat_result | None], *, untouched: bool) -> bool:
        def is_same(was: os.stat_result, now: os.stat_result) -> bool:
            changed = (was.st_size, was.st_mtime_ns) != (now.st_size, now.st_mtime_ns)
            return os.path.samestat(was, now) and not (changed and untouched)

        pairs = zip(self._as_left, stats, strict=True)
        return all(was is None or (now and is_same(was, now)) for was, now in pairs)

    def is_taken_over(self) -> bool:
        """Whether another file has been put in its place."""
        was, now = self._as_left[0], _stat(self.path)
        return bool(now and now.st_size and not (was and os.path.samestat(was, now)))

    def size_bytes(self) -> int:
        """Without the log, but with all that the log and the open transaction will add."""
        return int(self._ask("PRAGMA page_count")) * self._page_bytes

    def replace(self, fill: Callable[[sqlite3.Connection], None]) -> None:
        """With a new one in the newest format. A crash leaves the old one or the new one."""
        try:
            self._draft.unlink(missing_ok=True)
            with closing(sqlite3.connect(self._draft)) as draft:
                draft.executescript(
                    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
                    f"PRAGMA application_id = {_APPLICATION_ID};"
                    f"PRAGMA user_version = {NEWEST.VERSION}; {NEWEST.SCHEMA}"
                )
                fill(draft)
                draft.commit()
                draft.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;")
            sync(self._draft)
            self._draft.replace(self._successor)
            sync(self.path.parent)
        except Exception:  # the old one stays in use, so no later start may install this one
            for leftover in (self._draft, self._successor):
                with suppress(OSError):
                    leftover.unlink()
            raise
        self.close()
        try:
            self._install_successor()
            self._connect()
        finally:
            self._as_left = self._stats()

    def _install_successor(self) -> None:
        self._log.unlink(missing_ok=True)  # it belongs to the old file, and would wreck the new
        sync(self.path.parent)
        self._successor.replace(self.path)
        sync(self.path.parent)

    def _connect(self) -> None:
        self.connection = sqlite3.connect(self.path, timeout=0, check_same_thread=False)
        try:
            # The lock is held until the process ends, however it ends.
            self.connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK;"
            )
            self.version = self._checked_version()
            self._page_bytes = int(self._ask("PRAGMA page_size"))
            self.connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304;"
            )
        except BaseException:
            self.close()
            raise

    def _checked_version(self) -> int | None:
        version = int(self._ask("PRAGMA user_version"))
        if version == 0 and self._ask("SELECT count(*) FROM sqlite_master") == 0:
            return None
        if self._ask("PRAGMA application_id") != _APPLICATION_ID:
            raise UnusableStorageError(
                f"{self.path} is another program's database, or is damaged; choose another "
                "--data-dir"
            )
        if version not in READERS:
            raise UnusableStorageError(
                f"{self.path} is in storage format version {version}, and this release reads up "
                f"to version {NEWEST.VERSION}; upgrade dkde-node. Nothing was changed"
            )
        if (verdict := self._ask("PRAGMA integrity_check(1)")) != "ok":
            raise DamageError(" ".join(str(verdict).split()))
        return version

    def _ask(self, question: str) -> int | str:
        assert self.connection is not None
        answer: int | str = self.connection.execute(question).fetchone()[0]
        return answer

    def _stats(self) -> list[os.stat_result | None]:
        return [_stat(self.path), _stat(self._log)]


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None


def sync(path: Path) -> None:
    """Have a file, or the names in a directory, reach the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn what SQLite and the system raise into a cause and a remedy."""
    full = f"{path} cannot be written: the disk is full; free some space, or delete a stream"
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StorageError(f"{full}. Nothing was changed") from None
        raise StorageError(f"--data-dir {path.parent} cannot be used: {error.strerror}") from None
    except (sqlite3.Error, DamageError) as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                raise LockedError(path) from None
            case sqlite3.SQLITE_FULL:
                raise StorageError(f"{full}. Nothing was changed") from None
            case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                raise StorageError(
                    f"{path} cannot be written ({error}); check its disk's space and its "
                    "permissions"
                ) from None
        raise UnusableStorageError(
            f"{path} is damaged ({error}), and was left as it is; restore it from a backup, or "
            "move the directory aside to start empty"
        ) from None
