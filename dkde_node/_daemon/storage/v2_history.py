"""The history and the node's own batches in storage format 2. Blocks are spelled as on the wire.

Kernels are filed apart from their blocks, so that folding two blocks rewrites few of them.
"""

from collections.abc import Iterator
from sqlite3 import Connection

import msgspec

from dkde_node._daemon.storage.sealing import DamageError, seal, unseal
from dkde_node._holdings.holdings import Holdings
from dkde_node._protocol.history.blocks import Block, Erasure, Loss
from dkde_node._protocol.history.cover import Cover
from dkde_node._protocol.history.history import History
from dkde_node._protocol.history.outbox import Outbox
from dkde_node._protocol.wire import v2_history as wire
from dkde_node._protocol.wire.v2_kernels import PackedSeries

SCHEMA = """
CREATE TABLE history (record BLOB NOT NULL);
INSERT INTO history VALUES (x'');
CREATE TABLE blocks (
    own INTEGER NOT NULL, mark INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (own, mark)
);
CREATE TABLE kernels (mark INTEGER PRIMARY KEY, record BLOB NOT NULL);
"""


class _History(msgspec.Struct):
    erasures: dict[str, tuple[float, float]]
    reports: list[wire.ReportV2]
    losses: list[tuple[bytes, float, float, float]]
    disowned: dict[str, float]


def to_model(db: Connection) -> Holdings:
    """With no streams. Every batch is sealed, since nobody knows whether it has been offered."""
    kernels = {
        mark: unseal(sealed, PackedSeries, (mark,))
        for mark, sealed in db.execute("SELECT mark, record FROM kernels")
    }
    blocks: tuple[list[Block], list[Block]] = [], []
    for *key, sealed in db.execute("SELECT own, mark, record FROM blocks"):
        spelled = unseal(sealed, wire.BlockV2, tuple(key))
        if any(part.series not in kernels for part in spelled.parts):
            raise DamageError("a block of the history has lost its kernels")
        blocks[key[0]].append(wire.read_block(spelled, kernels))
    record = unseal(db.execute("SELECT max(record) FROM history").fetchone()[0], _History)
    history = History(
        tuple(blocks[0]),
        {name: Erasure(*times) for name, times in record.erasures.items()},
        tuple(map(wire.read_report, record.reports)),
        tuple(Loss(Cover.from_bytes(loss[0]), *loss[1:]) for loss in record.losses),
    )
    batches = tuple(sorted(blocks[1], key=lambda batch: batch.made_at))
    return Holdings(history=history, outbox=Outbox(sealed=batches), disowned=record.disowned)


def from_model(db: Connection, was: Holdings | None, new: Holdings) -> None:
    """Write what differs. `was` is None for a new database."""
    if was is None or _facts(was) != _facts(new):
        history = new.history
        reports = list(map(wire.spell_report, history.reports))
        losses = [(loss.cover.packed, *loss[1:]) for loss in history.losses]
        record = _History(dict(history.erasures), reports, losses, dict(new.disowned))
        db.execute("UPDATE history SET record = ?", (seal(record),))
    if was is not None and was.history is new.history and was.outbox is new.outbox:
        return
    before, after = dict(_blocks(was)) if was else {}, dict(_blocks(new))
    db.executemany("DELETE FROM blocks WHERE own = ? AND mark = ?", before.keys() - after.keys())
    gone = [block for key, block in before.items() if after.get(key) is not block]
    old = frozenset().union(*(block.kernel_marks for block in gone))
    for key, block in after.items():
        if before.get(key) is not block:
            sealed = seal(wire.spell_block(block, by_mark=True), key)
            db.execute("REPLACE INTO blocks VALUES (?, ?, ?)", (*key, sealed))
            packs = (part.packed for part in block.parts if part.packed.mark not in old)
            rows = ((packed.mark, seal(packed.series, (packed.mark,))) for packed in packs)
            db.executemany("INSERT OR IGNORE INTO kernels VALUES (?, ?)", rows)
    unused = old.difference(*(block.kernel_marks for block in after.values()))
    db.executemany("DELETE FROM kernels WHERE mark = ?", ((mark,) for mark in unused))


def _facts(holdings: Holdings) -> tuple[object, ...]:
    history = holdings.history
    return history.erasures, history.reports, history.losses, holdings.disowned


def _blocks(holdings: Holdings) -> Iterator[tuple[tuple[int, int], Block]]:
    for own, blocks in enumerate((holdings.history.blocks, holdings.outbox.blocks)):
        yield from (((own, block.head.mark), block) for block in blocks)
