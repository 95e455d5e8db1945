"""A node's contents to and from its data directory. What a save returns from is on the disk."""

import logging
import secrets
import shutil
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from dkde_node import _limits as limits
from dkde_node._daemon.storage.contents import Contents
from dkde_node._daemon.storage.database import Database, LockedError, explaining
from dkde_node._daemon.storage.directory import Directory
from dkde_node._daemon.storage.migrations import NEWEST, READERS
from dkde_node._daemon.storage.reserve import Reserve
from dkde_node._daemon.storage.sealing import DamageError
from dkde_node._daemon.storage.witness import Witness
from dkde_node._errors import StorageError
from dkde_node._holdings.slices import Sizing
from dkde_node._model.acknowledgement import Acknowledgement
from dkde_node._protocol.messages import Identity

_log = logging.getLogger(__name__)

_TIGHT_BYTES = 8 * limits.MIB  # with less free, a deletion gives its space back to the disk


class Store:
    """Its methods raise `StorageError`, and must not run on two threads at once."""

    def __init__(self, path: Path, sizing: Sizing) -> None:
        """Reads all, and writes nothing yet."""
        self._directory, self._reserve = Directory(path), Reserve(path)
        self._database = Database(path)
        self._witness: Witness | None = None
        try:
            with explaining(self._database.path):
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._directory.lock()
                self._witness = Witness.read(path)
                was_emptied = self._database.path.exists()
                self.stored = self._read(sizing)
        except StorageError as error:
            self.close()
            if self._witness is None or isinstance(error, LockedError):
                raise
            at_stake = (
                f"It was to hold {self._witness.rows}, which are lost unless it can be opened"
            )
            raise type(error)(f"{error}. {at_stake}") from None
        self._found_loss = self._loss(was_emptied and self._database.version is None)

    def close(self) -> None:
        self._database.close()
        self._directory.unlock()

    @property
    def loss(self) -> str | None:
        return self._directory.loss

    @property
    def exists(self) -> bool:
        return self._database.version is not None

    @property
    def is_in_place(self) -> bool:
        """Whether what was saved is still there."""
        with suppress(OSError):
            return self._database.is_as_left()
        return False

    def begin(self, cluster: str) -> Contents:
        """The contents in the node's next incarnation. In another cluster it forgets its peers."""
        stored, witness = self.stored, self._witness
        was = stored.identity or Identity(secrets.randbits(63), 0)
        starts = witness.incarnation if witness and witness.id == was.id else 0
        identity = Identity(was.id, max(was.incarnation, starts) + 1)
        if self._found_loss:
            with suppress(OSError):
                self._reserve.give_back()  # the note must fit on a full disk
            self._directory.note_loss(f"{self._database.path} was damaged, and {self._found_loss}")
        self._directory.write_note()
        if self.exists:  # so that the start counts even if the database cannot be written
            self._testify(replace(stored, identity=identity))
        peers = stored.peers if stored.cluster == cluster else {}
        return replace(stored, identity=identity, cluster=cluster, peers=peers)

    def save(
        self, new: Contents, fresh: Mapping[bytes, Acknowledgement], *, frees: bool = False
    ) -> None:
        """All of the difference, or none of it. What `frees` space succeeds on a full disk."""
        old = self.stored
        is_news = bool(fresh) or new.holdings is not old.holdings
        new = replace(new, writes=old.writes + is_news)
        with explaining(self._database.path):
            if not self._database.is_as_left():
                self._restore(new, fresh)
            elif self._database.version != NEWEST.VERSION:
                self._rewrite(new, fresh)
            elif frees:
                self._free(new, fresh)
            else:
                self._commit(new, fresh, keeping_reserve=True)
        self.stored = new
        self._testify(new)

    def _testify(self, contents: Contents) -> None:
        """Until a loss is noted on the disk, the old witness is the only record of it."""
        if self._directory.write_note():
            Witness.of(contents).write(self._directory.path)

    def _read(self, sizing: Sizing) -> Contents:
        try:
            self._database.open()
            connection, version = self._database.connection, self._database.version
            if connection is None or version is None:
                return Contents()
            return READERS[version](connection, sizing)
        except (ValueError, msgspec.ValidationError, MemoryError) as error:
            raise DamageError(ascii(error)[:200]) from None  # such as text that is not UTF-8

    def _loss(self, was_emptied: bool) -> str | None:
        if self._database.version == 1:  # it knows no witness, and may be a restored backup
            return None
        if self._witness is not None:
            return self._witness.loss_in(self.stored)
        return "it was found empty: whatever rows it held are lost" if was_emptied else None

    def _commit(
        self, new: Contents, fresh: Mapping[bytes, Acknowledgement], keeping_reserve: bool
    ) -> None:
        database = self._database
        assert database.connection is not None
        try:
            with database.connection:
                NEWEST.from_model(database.connection, self.stored.holdings, new, fresh)
                if keeping_reserve:
                    self._reserve.cover(database.size_bytes())
        finally:
            in_place = database.note_own_write()
        if not in_place:
            self._restore(new, fresh)

    def _free(self, new: Contents, fresh: Mapping[bytes, Acknowledgement]) -> None:
        if shutil.disk_usage(self._directory.path).free >= _TIGHT_BYTES:
            with suppress(StorageError), explaining(self._database.path):
                return self._commit(new, fresh, keeping_reserve=False)
        try:
            with explaining(self._database.path):
                self._rewrite(new, fresh)
        except StorageError:  # another program has taken the reserve's space too
            if not self.exists:
                raise
            self._commit(new, fresh, keeping_reserve=False)

    def _restore(self, new: Contents, fresh: Mapping[bytes, Acknowledgement]) -> None:
        """Write all again from memory, but never in a place that someone has taken away."""
        path, held = self._database.path, Witness.of(self.stored).rows
        risk = f"so {held} are in memory only, and are lost if this node stops"
        if not path.parent.is_dir():
            raise StorageError(
                f"--data-dir {path.parent} has been removed, {risk}; make the directory again, "
                "and the node writes them back. It takes no writes until then"
            )
        if self._database.is_taken_over():
            raise StorageError(
                f"{path} has been replaced by another file, {risk}; move that file away, and the "
                "node writes them back. It takes no writes until then"
            )
        self._directory.lock()
        self._rewrite(new, fresh)
        _log.warning(
            "%s was removed or overwritten; it has been written again, and nothing is lost", path
        )

    def _rewrite(self, new: Contents, fresh: Mapping[bytes, Acknowledgement]) -> None:
        everything = ChainMap(dict(fresh), dict(new.acknowledged))
        self._reserve.give_back()
        try:
            self._database.replace(lambda db: NEWEST.from_model(db, None, new, everything))
        finally:
            with suppress(OSError):
                self._reserve.cover(self._database.path.stat().st_size)
