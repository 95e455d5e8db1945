"""A small file beside the database that says what the database should hold.

SQLite takes a damaged write-ahead log for one that a crash cut short, and drops the rest without a
word; and an emptied file is a valid new database. Only a record kept elsewhere can tell.

It is written after each commit and before the answer, and is not synced. So after a power cut it
may be behind the database, which is harmless, but it is never ahead.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from dkde_node._daemon.storage.contents import Contents
from dkde_node._daemon.storage.sealing import DamageError, seal, unseal

_FILE_NAME = "dkde.witness"
_HISTORY = " (history)"


class Witness(msgspec.Struct, frozen=True):
    """Like a storage format, these fields never change."""

    id: int
    incarnation: int
    writes: int
    counts: dict[str, float]  # the weight of each stream's rows

    @classmethod
    def of(cls, contents: Contents) -> Witness:
        identity, streams = contents.identity, contents.holdings.streams
        counts = {name: float(stream.held_count) for name, stream in streams.items()}
        history, outbox = contents.holdings.history, contents.holdings.outbox
        unshared = (batch for batch in outbox.blocks if not history.cover.holds(batch.cover))
        for block_counts in (history.counts, *(batch.counts for batch in unshared)):
            for name, count in block_counts.items():
                counts[name + _HISTORY] = counts.get(name + _HISTORY, 0.0) + count
        counts = {name: round(n, 3) if name.endswith(_HISTORY) else n for name, n in counts.items()}
        node_id, incarnation = (identity.id, identity.incarnation) if identity else (0, 0)
        return cls(node_id, incarnation, contents.writes, counts)

    @classmethod
    def read(cls, directory: Path) -> Witness | None:
        """None if it is missing or damaged, which says nothing against the database."""
        try:
            data = (directory / _FILE_NAME).read_bytes()
            return unseal(data[4 : 4 + int.from_bytes(data[:4], "little")], cls)
        except (OSError, DamageError):
            return None

    def write(self, directory: Path) -> None:
        """In place, which needs no free space. The commit stands even if this fails."""
        sealed = seal(self)
        with suppress(OSError):
            file = os.open(f"{directory}/{_FILE_NAME}", os.O_WRONLY | os.O_CREAT, 0o644)
            try:
                os.write(file, len(sealed).to_bytes(4, "little") + sealed)
            finally:
                os.close(file)

    @property
    def rows(self) -> str:
        held = [f"{count:,.10g} rows of stream {name!r}" for name, count in self.counts.items()]
        return ", ".join(held) or "no rows"

    def loss_in(self, contents: Contents) -> str | None:
        """What the database lacks, in words."""
        found = Witness.of(contents)
        is_own = found.id == self.id or contents.identity is None
        if is_own and found.writes > self.writes:
            return None
        changes = [
            f"stream {name!r} held {was:,.10g} rows and now holds {now:,.10g}"
            for name in sorted({*self.counts, *found.counts})
            for was, now in [(self.counts.get(name, 0), found.counts.get(name, 0))]
            if abs(was - now) > 1e-9 * was
        ]
        what = "; ".join(changes) or "every stream holds as many rows as it did"
        if not is_own:
            return f"it has been replaced by that of another node: {what}"
        if found.writes == self.writes:
            return f"it has lost rows: {what}" if changes else None
        return f"it has lost its last {self.writes - found.writes:,} write(s): {what}"
