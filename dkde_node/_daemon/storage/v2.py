"""Storage format 2, to and from the model. Once released, it never changes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from sqlite3 import Connection

import msgspec

from dkde_node import _limits as limits
from dkde_node._daemon import clock
from dkde_node._daemon.storage import v2_gateways, v2_history, v2_readings, v2_site
from dkde_node._daemon.storage.contents import Contents
from dkde_node._daemon.storage.sealing import DamageError, seal, unseal
from dkde_node._daemon.storage.v1_summaries import StoredBaseline, StoredSummary
from dkde_node._density.kernels.summaries import NO_SUMMARIES, Summaries
from dkde_node._density.kernels.summary import Summary
from dkde_node._holdings.holdings import Baseline, Holdings
from dkde_node._holdings.slices import Sizing, Slice
from dkde_node._holdings.stream import LocalStream
from dkde_node._model import definition_v2
from dkde_node._model import series as keys
from dkde_node._model.acknowledgement import Acknowledgement
from dkde_node._model.names import Label
from dkde_node._protocol.messages import Identity

VERSION = 2
SCHEMA = f"""{v2_history.SCHEMA}
{v2_readings.SCHEMA}
{v2_gateways.SCHEMA}
{v2_site.SCHEMA}
CREATE TABLE node (record BLOB NOT NULL);
INSERT INTO node VALUES (x'');
CREATE TABLE streams (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE summaries (
    stream TEXT NOT NULL, slice INTEGER NOT NULL, series BLOB NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (stream, slice, series)
);
CREATE TABLE baselines (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE receipts (number INTEGER PRIMARY KEY, key BLOB NOT NULL, record BLOB NOT NULL);
"""


class _Node(msgspec.Struct):
    id: int
    incarnation: int
    cluster: str
    peers: list[tuple[int, str]]
    writes: int
    proven: float | None


class _Slice(msgspec.Struct, array_like=True):
    number: int
    first_at: float
    last_at: float
    loaded: bool
    keep_s: float | None
    floor: float
    last_wall: float | None
    recorded: bool
    min_rows: int


class _Stream(msgspec.Struct):
    """The slices' times are on the clock of the machine's run `boot`, as is `written_at`."""

    definition: definition_v2.DefinitionV2
    revision: int
    explicit: bool
    slices: list[_Slice]
    boot: str | None
    written_at: float
    wall_offset_s: float


class _Series(StoredSummary, frozen=True, omit_defaults=True):
    margins: tuple[StoredSummary | None, ...] = ()

    def to_model(self) -> Summary:
        return replace(StoredSummary.to_model(self), margins=_read_margins(self.margins))


def _read_margins(stored: Sequence[StoredSummary | None]) -> tuple[Summary | None, ...]:
    return tuple(None if margin is None else margin.to_model() for margin in stored)


def _spell_margins(summary: Summary) -> tuple[StoredSummary | None, ...]:
    return tuple(None if own is None else StoredSummary.from_model(own) for own in summary.margins)


class _Baseline(msgspec.Struct):
    """`plain` has the series under their places in `series`, and lacks tags and history."""

    plain: StoredBaseline
    definition: definition_v2.DefinitionV2
    series: list[bytes]
    margins: list[tuple[StoredSummary | None, ...]]

    @classmethod
    def from_model(cls, baseline: Baseline) -> "_Baseline":
        by_place: dict[Label, Summary] = {
            str(at): summary for at, summary in enumerate(baseline.summaries.values())
        }
        return cls(
            StoredBaseline.from_model(replace(baseline, summaries=by_place)),
            definition_v2.from_model(baseline.definition),
            list(map(keys.to_bytes, baseline.summaries)),
            list(map(_spell_margins, baseline.summaries.values())),
        )

    def to_model(self) -> Baseline:
        plain = self.plain.to_model()
        parts = zip(self.series, plain.summaries.values(), self.margins, strict=True)
        series = {keys.from_bytes(k): replace(s, margins=_read_margins(m)) for k, s, m in parts}
        return replace(plain, definition=definition_v2.to_model(self.definition), summaries=series)


class _Receipt(msgspec.Struct):
    accepted: int
    reasons: dict[str, int]
    notes: tuple[str, ...]
    fingerprint: bytes | None


def to_model(db: Connection, sizing: Sizing) -> Contents:
    parts: defaultdict[tuple[str, int], dict[Label, Summary]] = defaultdict(dict)
    for *key, sealed in db.execute("SELECT stream, slice, series, record FROM summaries"):
        summary = unseal(sealed, _Series, tuple(key)).to_model()
        parts[key[0], key[1]][keys.from_bytes(key[2])] = summary
    streams, backlogs = {}, v2_site.backlogs_in(db)
    for name, sealed in db.execute("SELECT name, record FROM streams"):
        record = unseal(sealed, _Stream, (name,))
        slices = [_slice(s, record, parts.pop((name, s.number), {})) for s in record.slices]
        streams[name] = LocalStream(
            name,
            definition_v2.to_model(record.definition),
            sizing,
            record.revision,
            record.explicit,
            slices=tuple(slices),
            wall_offset_s=record.wall_offset_s,
            backlogs=backlogs.pop(name, {}),
        )
    if parts or backlogs:
        raise DamageError("it holds data that belongs to no stream's slice")
    baselines = {
        name: unseal(sealed, _Baseline, (name,)).to_model()
        for name, sealed in db.execute("SELECT name, record FROM baselines")
    }
    acknowledged = {
        key: Acknowledgement(*msgspec.structs.astuple(unseal(sealed, _Receipt, (key,))))
        for key, sealed in db.execute("SELECT key, record FROM receipts ORDER BY number")
    }
    node = unseal(db.execute("SELECT max(record) FROM node").fetchone()[0], _Node)
    holdings = replace(v2_history.to_model(db), streams=streams, baselines=baselines)
    holdings = replace(holdings, readings=v2_readings.to_model(db))
    holdings = v2_gateways.onto(db, holdings)
    holdings = v2_site.to_model(db, holdings)
    who = Identity(node.id, node.incarnation), node.cluster, dict(node.peers)
    return Contents(*who, holdings, acknowledged, node.writes, node.proven)


def _slice(stored: _Slice, stream: _Stream, series: Mapping[Label, Summary]) -> Slice:
    summaries = Summaries.of(series)
    if not summaries:
        raise DamageError("a slice has lost its data")
    shift_s, last_wall, now = 0.0, stored.last_wall, clock.now()
    if stream.boot is None or stream.boot != clock.boot() or stream.written_at > now:
        # As far as the node can prove, no time has passed since the record was written.
        shift_s = now - stream.written_at
        last_wall = stored.last_at + stream.wall_offset_s if last_wall is None else last_wall
    times = stored.first_at + shift_s, stored.last_at + shift_s
    terms = stored.keep_s or math.inf, stored.floor, last_wall, stored.recorded, stored.min_rows
    return Slice(stored.number, times[0], times[1], stored.loaded, summaries, *terms)


def from_model(
    db: Connection, was: Holdings | None, new: Contents, fresh: Mapping[bytes, Acknowledgement]
) -> None:
    """Write what differs from the holdings that the database has, and the fresh receipts."""
    assert new.identity is not None
    identity, holdings = new.identity, new.holdings
    peers = [*new.peers.items()]
    node = _Node(identity.id, identity.incarnation, new.cluster, peers, new.writes, new.proven)
    v2_history.from_model(db, was, holdings)
    v2_site.from_model(db, was, holdings)
    was = was or Holdings()
    v2_readings.from_model(db, was.readings, holdings.readings)
    v2_gateways.from_model(db, was, holdings)
    db.execute("UPDATE node SET record = ?", (seal(node),))
    for name in was.streams.keys() | holdings.streams.keys():
        if was.streams.get(name) is not holdings.streams.get(name):
            _write_stream(db, name, was.streams.get(name), holdings.streams.get(name))
    for name in was.baselines.keys() - holdings.baselines.keys():
        db.execute("DELETE FROM baselines WHERE name = ?", (name,))
    for name, baseline in holdings.baselines.items():
        if baseline is not was.baselines.get(name):
            sealed = seal(_Baseline.from_model(baseline), (name,))
            db.execute("REPLACE INTO baselines VALUES (?, ?)", (name, sealed))
    if fresh:
        _write_receipts(db, fresh)


def _write_stream(
    db: Connection, name: str, old: LocalStream | None, new: LocalStream | None
) -> None:
    if new is None:
        db.execute("DELETE FROM streams WHERE name = ?", (name,))
    else:  # unlike REPLACE, this leaves the index alone, which is one page less to write
        db.execute(
            "INSERT INTO streams VALUES (?, ?) "
            "ON CONFLICT (name) DO UPDATE SET record = excluded.record",
            (name, seal(_stream_record(new), (name,))),
        )
    before, after = _slices(old), _slices(new)
    for number in before.keys() | after.keys():
        was, now = before.get(number, NO_SUMMARIES), after.get(number, NO_SUMMARIES)
        if was is not now:
            _write_slice(db, name, number, was, now)


def _write_slice(db: Connection, name: str, number: int, was: Summaries, now: Summaries) -> None:
    """Only the series that differ, so that a few new rows cost little however many there are."""
    if gone := was.places.keys() - now.places.keys():
        db.executemany(
            "DELETE FROM summaries WHERE stream = ? AND slice = ? AND series = ?",
            ((name, number, keys.to_bytes(key)) for key in gone),
        )
    maybe_same = _squared_weights(was).items() & _squared_weights(now).items()
    stored = dict(_records(was, (key for key, _ in maybe_same))) if maybe_same else {}
    db.executemany(
        "INSERT INTO summaries VALUES (?, ?, ?, ?) "
        "ON CONFLICT (stream, slice, series) DO UPDATE SET record = excluded.record",
        (
            (name, number, label, seal(record, (name, number, label)))
            for label, record in _records(now, now.labels)
            if stored.get(label) != record
        ),
    )


def _squared_weights(series: Summaries) -> dict[Label, float]:
    return dict(zip(series.labels, series.squared_weights.tolist(), strict=True))


def _records(series: Summaries, labels: Iterable[Label]) -> Iterator[tuple[bytes, StoredSummary]]:
    kernels, ends = series.kernels, series.offsets.tolist()
    arrays = kernels.weights, kernels.means, kernels.covariances, series.minimum, series.maximum
    weights, means, covariances, minimum, maximum = (a.astype("<f8", copy=False) for a in arrays)
    squared, places = series.squared_weights.tolist(), series.places
    for label in labels:
        at = places[label]
        own = slice(ends[at], ends[at + 1])
        shapes = weights[own].tobytes(), means[own].tobytes(), covariances[own].tobytes()
        extremes = minimum[at].tobytes(), maximum[at].tobytes()
        margins = _spell_margins(series[label]) if series.margins else ()
        yield keys.to_bytes(label), _Series(*shapes, *extremes, squared[at], margins)


def _stream_record(stream: LocalStream) -> _Stream:
    slices = [
        _Slice(
            part.number,
            part.first_at,
            part.last_at,
            part.loaded,
            None if math.isinf(part.keep_s) else part.keep_s,
            part.floor,
            part.last_wall,
            part.recorded,
            part.min_rows,
        )
        for part in stream.slices
    ]
    return _Stream(
        definition_v2.from_model(stream.definition),
        stream.revision,
        stream.explicit,
        slices,
        clock.boot(),
        clock.now(),
        clock.wall_offset_s(),
    )


def _slices(stream: LocalStream | None) -> dict[int, Summaries]:
    return {} if stream is None else {part.number: part.summaries for part in stream.slices}


def _write_receipts(db: Connection, fresh: Mapping[bytes, Acknowledgement]) -> None:
    db.executemany(
        "INSERT INTO receipts (key, record) VALUES (?, ?)",
        (
            (key, seal(_Receipt(a.accepted, a.reasons, a.notes, a.fingerprint), (key,)))
            for key, a in fresh.items()
        ),
    )
    db.execute(
        "DELETE FROM receipts WHERE number <= (SELECT max(number) FROM receipts) - ?",
        (limits.MAX_IDEMPOTENCY_KEYS,),
    )
