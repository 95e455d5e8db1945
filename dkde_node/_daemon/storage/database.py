"""Open the SQLite file, or say why not. A file that is refused is never written to."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dkde_node._errors import StorageError

FORMAT_VERSION = 1
FILE_NAME = "dkde.sqlite3"

_APPLICATION_ID = int.from_bytes(b"dkde")
_SCHEMA = f"""
BEGIN;
CREATE TABLE node (id INTEGER NOT NULL, incarnation INTEGER NOT NULL, cluster TEXT NOT NULL);
CREATE TABLE peers (id INTEGER PRIMARY KEY, address TEXT NOT NULL);
CREATE TABLE streams (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE summaries (
    stream TEXT NOT NULL, slice INTEGER NOT NULL, label TEXT NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (stream, slice, label)
);
CREATE TABLE baselines (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE receipts (number INTEGER PRIMARY KEY, key BLOB NOT NULL, record BLOB NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class DamageError(Exception):
    """The file opens, but what it holds is not what was written."""


def open_database(directory: Path) -> sqlite3.Connection:
    path = directory / FILE_NAME
    with explaining(path):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
        try:
            _prepare(connection, path)
        except BaseException:
            connection.close()
            raise
    return connection


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    # The lock is held until the process ends, however it ends.
    connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK;")

    def ask(question: str) -> object:
        return connection.execute(question).fetchone()[0]

    is_new = ask("SELECT count(*) FROM sqlite_master") == 0 and ask("PRAGMA user_version") == 0
    if not is_new:
        if ask("PRAGMA application_id") != _APPLICATION_ID:
            raise StorageError(f"{path} is another program's database; choose another --data-dir")
        if (version := ask("PRAGMA user_version")) != FORMAT_VERSION:
            raise StorageError(
                f"{path} is in storage format version {version}, newer than the version "
                f"{FORMAT_VERSION} that this release reads; upgrade dkde-node. Nothing was changed"
            )
        if (verdict := ask("PRAGMA integrity_check(1)")) != "ok":
            raise DamageError(" ".join(str(verdict).split()))
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 4194304;"
    )
    if is_new:
        connection.executescript(_SCHEMA)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn what SQLite and the system raise into a cause and a remedy."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"--data-dir {path.parent} cannot be used: {error.strerror}") from None
    except (sqlite3.Error, DamageError) as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                text = "is locked: another node is using it; give each node its own --data-dir"
            case sqlite3.SQLITE_FULL:
                text = "cannot be written: the disk is full; free some space. Nothing was changed"
            case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                text = f"cannot be written ({error}); check its disk's space and its permissions"
            case _:
                text = (
                    f"is damaged ({error}), and was left as it is; restore it from a backup, or "
                    "move the directory aside to start empty"
                )
        raise StorageError(f"{path} {text}") from None
