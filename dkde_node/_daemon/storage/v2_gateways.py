"""In storage format 2, a hub's list of gateways, and what a gateway keeps besides its batches."""

from dataclasses import replace
from sqlite3 import Connection

import msgspec

from dkde_node._daemon.storage.sealing import seal, unseal
from dkde_node._holdings.holdings import Holdings
from dkde_node._protocol.gateways.dispatches import Dispatch, Dispatches, Drop, DropCause
from dkde_node._protocol.history.callers import Callers
from dkde_node._protocol.messages import Identity
from dkde_node._protocol.wire.v2_gateways import read_outlook, spell_outlook
from dkde_node._protocol.wire.v2_history import CallerV2, read_caller, spell_caller

SCHEMA = """
CREATE TABLE gateways (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE dispatches (name TEXT PRIMARY KEY, record BLOB NOT NULL);
"""


class _Calls(msgspec.Struct):
    batches: list[tuple[int, tuple[int, int] | None]]
    copied_at: float
    called_at: float | None
    calls: int
    drops: dict[DropCause, tuple[float, float]]


def onto(db: Connection, holdings: Holdings) -> Holdings:
    rows = db.execute("SELECT id, record FROM gateways")
    callers = {key: read_caller(unseal(sealed, CallerV2, (key,))) for key, sealed in rows}
    history = replace(holdings.history, callers=Callers(callers))
    return replace(holdings, history=history, dispatches=_dispatches(db))


def _dispatches(db: Connection) -> Dispatches | None:
    records = dict(db.execute("SELECT name, record FROM dispatches"))
    if not records:
        return None
    calls, outlook = unseal(records.get("calls", b""), _Calls, ("calls",)), None
    if "outlook" in records:
        outlook = read_outlook(unseal(records["outlook"], bytes, ("outlook",)))
    by_mark = {mark: Dispatch(to and Identity(*to)) for mark, to in calls.batches}
    drops = {cause: Drop(*drop) for cause, drop in calls.drops.items()}
    return Dispatches(by_mark, outlook, calls.copied_at, calls.called_at, calls.calls, drops)


def from_model(db: Connection, was: Holdings, new: Holdings) -> None:
    """Write what differs."""
    before, after = was.history.callers.by_id, new.history.callers.by_id
    if before is not after:
        db.executemany("DELETE FROM gateways WHERE id = ?", zip(before.keys() - after.keys()))
        changed = (caller for key, caller in after.items() if before.get(key) is not caller)
        rows = ((caller.id, seal(spell_caller(caller), (caller.id,))) for caller in changed)
        db.executemany("REPLACE INTO gateways VALUES (?, ?)", rows)
    if was.dispatches is not new.dispatches:
        _write_dispatches(db, was.dispatches, new.dispatches)


def _write_dispatches(db: Connection, was: Dispatches | None, new: Dispatches | None) -> None:
    if new is None:
        db.execute("DELETE FROM dispatches")
        return
    batches = [
        (mark, (to.id, to.incarnation) if to else None) for mark, (to,) in new.by_mark.items()
    ]
    calls = _Calls(batches, new.copied_at, new.called_at, new.calls, dict(new.drops))
    records: dict[str, _Calls | bytes] = {"calls": calls}
    if new.outlook is not None and new.outlook is not (was and was.outlook):
        records["outlook"] = spell_outlook(new.outlook)
    rows = ((name, seal(record, (name,))) for name, record in records.items())
    db.executemany("REPLACE INTO dispatches VALUES (?, ?)", rows)
