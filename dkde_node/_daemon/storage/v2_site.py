"""What a site holds back, and what it remembers of its releases, in storage format 2."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from sqlite3 import Connection
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from dkde_node._daemon.storage.sealing import DamageError, seal, unseal
from dkde_node._density.kernels.atoms import Atoms
from dkde_node._holdings.holdings import Holdings, Withheld
from dkde_node._holdings.site.backlog import Backlog, Members, Release, Waiting
from dkde_node._model import definition_v2, series
from dkde_node._model.definition import Definition
from dkde_node._protocol.wire import v2_history as wire

SCHEMA = """
CREATE TABLE site (record BLOB NOT NULL);
INSERT INTO site VALUES (x'');
CREATE TABLE backlogs (
    stream TEXT NOT NULL, loaded INTEGER NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (stream, loaded)
);
CREATE TABLE releases (
    stream TEXT NOT NULL, loaded INTEGER NOT NULL, place INTEGER NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (stream, loaded, place)
);
"""


class _Site(msgspec.Struct):
    min_rows: int
    withheld: list[tuple[int, bool, wire.BlockV2]]


class _Waiting(msgspec.Struct, array_like=True):
    keys: list[bytes]
    values: bytes
    figures: bytes  # of each row: weight, count, time, ripe_at, keep_s, floor and min_rows


class _Backlog(msgspec.Struct):
    definition: definition_v2.DefinitionV2  # of nothing but the columns
    min_rows: int
    waiting: _Waiting | None
    releases: int
    has_forgotten: bool
    is_replaced: bool
    pooled: float
    expired: float
    lingering: float


class _Release(msgspec.Struct, array_like=True):
    keys: list[bytes]
    figures: bytes  # of each atom: Σw, Σw², the mean time, and how many members it has
    means: bytes
    covariances: bytes
    crossed: bytes
    digests: bytes  # of the members
    weights: bytes
    counts: bytes


def to_model(db: Connection, holdings: Holdings) -> Holdings:
    site = unseal(db.execute("SELECT max(record) FROM site").fetchone()[0], _Site)
    withheld = tuple(Withheld(k, own, wire.read_block(b, {})) for k, own, b in site.withheld)
    return replace(holdings, min_rows=site.min_rows, withheld=withheld)


def backlogs_in(db: Connection) -> dict[str, dict[bool, Backlog]]:
    rows = db.execute("SELECT stream, loaded, place, record FROM releases ORDER BY place")
    releases: defaultdict[tuple[str, int], list[_Release]] = defaultdict(list)
    for *key, sealed in rows:
        releases[key[0], key[1]].append(unseal(sealed, _Release, tuple(key)))
    found: defaultdict[str, dict[bool, Backlog]] = defaultdict(dict)
    for name, loaded, sealed in db.execute("SELECT stream, loaded, record FROM backlogs"):
        stored = unseal(sealed, _Backlog, (name, loaded))
        if len(own := releases[name, loaded]) != stored.releases:
            raise DamageError("a site has lost the record of a release")
        found[name][bool(loaded)] = Backlog(
            definition_v2.to_model(stored.definition).columns,
            stored.min_rows,
            None if stored.waiting is None else _read_waiting(stored.waiting),
            tuple(map(_read_release, own)),
            stored.has_forgotten,
            stored.is_replaced,
            pooled=stored.pooled,
            expired=stored.expired,
            lingering=stored.lingering,
        )
    return found


def from_model(db: Connection, was: Holdings | None, new: Holdings) -> None:
    """Write what differs. `was` is None for a new database."""
    if was is None or (was.min_rows, was.withheld) != (new.min_rows, new.withheld):
        withheld = [(k, own, wire.spell_block(block)) for k, own, block in new.withheld]
        db.execute("UPDATE site SET record = ?", (seal(_Site(new.min_rows, withheld)),))
    before, after = _backlogs(was) if was else {}, _backlogs(new)
    for key in before.keys() | after.keys():
        if before.get(key) is not after.get(key):
            _write(db, key, before.get(key), after.get(key))


def _backlogs(holdings: Holdings) -> Mapping[tuple[str, int], Backlog]:
    streams = holdings.streams.values()
    return {(s.name, int(loaded)): own for s in streams for loaded, own in s.backlogs.items()}


def _write(db: Connection, key: tuple[str, int], old: Backlog | None, new: Backlog | None) -> None:
    stored, releases = old.releases if old else (), new.releases if new else ()
    which = "WHERE stream = ? AND loaded = ?"
    db.execute(f"DELETE FROM releases {which} AND place >= ?", (*key, len(releases)))
    for place, release in enumerate(releases):
        if stored[place : place + 1] != (release,):
            sealed = seal(_spell_release(release), (*key, place))
            db.execute("REPLACE INTO releases VALUES (?, ?, ?, ?)", (*key, place, sealed))
    if new is None:
        db.execute(f"DELETE FROM backlogs {which}", key)
        return
    record = _Backlog(
        definition_v2.from_model(Definition(new.columns)),
        new.min_rows,
        _spell_waiting(new.waiting) if new.waiting else None,
        len(releases),
        new.has_forgotten,
        new.is_replaced,
        *map(float, (new.pooled, new.expired, new.lingering)),
    )
    db.execute("REPLACE INTO backlogs VALUES (?, ?, ?)", (*key, seal(record, key)))


def _spell_waiting(rows: Waiting) -> _Waiting:
    figures = rows.weights, rows.counts, rows.times, rows.ripe_at, rows.keep_s, rows.floors
    keys = list(map(series.to_bytes, rows.keys))
    return _Waiting(keys, _bytes(rows.values), _bytes(np.column_stack([*figures, rows.leasts])))


def _read_waiting(stored: _Waiting) -> Waiting:
    values, figures = (_floats(own, len(stored.keys)) for own in (stored.values, stored.figures))
    return Waiting(_keys(stored.keys), values, *figures.T)


def _spell_release(release: Release) -> _Release:
    atoms, members = release.atoms, release.members
    figures = np.column_stack([atoms.masses, atoms.squares, atoms.times, release.sizes])
    return _Release(
        list(map(series.to_bytes, atoms.keys)),
        _bytes(figures),
        _bytes(atoms.means),
        _bytes(atoms.covariances),
        atoms.crossed.tobytes(),
        members.digests.astype("<u8").tobytes(),
        _bytes(members.weights),
        _bytes(members.counts),
    )


def _read_release(stored: _Release) -> Release:
    masses, squares, times, sizes = _floats(stored.figures, len(stored.keys)).T
    means = _floats(stored.means, len(sizes))
    covariances = _floats(stored.covariances, len(sizes)).reshape(*means.shape, -1)
    crossed = np.frombuffer(stored.crossed, bool).reshape(means.shape)
    atoms = Atoms(_keys(stored.keys), masses, squares, times, means, covariances, crossed)
    weights, counts = (np.frombuffer(own, "<f8") for own in (stored.weights, stored.counts))
    members = Members(np.frombuffer(stored.digests, "<u8"), weights, counts)
    return Release(atoms, sizes.astype(np.intp), members)


def _bytes(array: NDArray[Any]) -> bytes:
    return array.astype("<f8", copy=False).tobytes()


def _floats(spelled: bytes, rows: int) -> NDArray[np.float64]:
    return np.frombuffer(spelled, "<f8").reshape(rows, -1)


def _keys(spelled: list[bytes]) -> NDArray[np.object_]:
    return np.array(list(map(series.from_bytes, spelled)), object)
