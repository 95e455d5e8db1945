"""A node's holdings to and from its database. A save writes only what has changed."""

import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dkde_node import _limits as limits
from dkde_node._api.shapes.operations import Receipt
from dkde_node._daemon import clock
from dkde_node._daemon.storage.database import FILE_NAME, DamageError, explaining, open_database
from dkde_node._daemon.storage.records import (
    BaselineRecord,
    StoredSummary,
    StreamRecord,
    SummaryRecord,
    seal,
    unseal,
)
from dkde_node._density.kernels.summary import Summary
from dkde_node._holdings.holdings import Baseline, Holdings
from dkde_node._holdings.stream import LocalStream, Sizing, Slice
from dkde_node._model.provenance import Provenance
from dkde_node._protocol.messages import Identity

_NO_LABEL = ""  # no label is empty, and a primary key cannot hold NULL


class Store:
    """Its methods raise `StorageError`, and must not run on two threads at once."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / FILE_NAME
        self._db = open_database(directory)

    def close(self) -> None:
        self._db.close()

    def read_holdings(self, sizing: Sizing) -> Holdings:
        with self._transaction():
            slices = self._read_slices()
            streams = {}
            for name, sealed in self._db.execute("SELECT name, record FROM streams"):
                record = unseal(sealed, StreamRecord)
                empty = LocalStream(
                    name, record.definition, sizing, record.revision, record.explicit
                )
                streams[name] = empty.with_slices(slices.pop(name, ()))
            if slices:
                raise DamageError("it holds data of a stream that it does not define")
            rows = self._db.execute("SELECT name, record FROM baselines")
            return Holdings(streams, {name: _baseline(sealed) for name, sealed in rows})

    def read_receipts(self) -> dict[bytes, Receipt]:
        with self._transaction():
            rows = self._db.execute("SELECT key, record FROM receipts ORDER BY number")
            return {key: unseal(sealed, Receipt) for key, sealed in rows}

    def next_identity(self, cluster: str) -> Identity:
        """The stored id in its next incarnation. A node that changes cluster forgets its peers."""
        with self._transaction():
            row = self._db.execute("SELECT id, incarnation, cluster FROM node").fetchone()
            node_id, incarnation, was_in = row or (secrets.randbits(63), 0, cluster)
            if was_in != cluster:
                self._db.execute("DELETE FROM peers")
            self._db.execute("DELETE FROM node")
            self._db.execute(
                "INSERT INTO node VALUES (?, ?, ?)", (node_id, incarnation + 1, cluster)
            )
        return Identity(node_id, incarnation + 1)

    def read_peers(self) -> dict[int, str]:
        with self._transaction():
            return dict(self._db.execute("SELECT id, address FROM peers"))

    def save_peers(self, peers: Mapping[int, str]) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM peers")
            self._db.executemany("INSERT INTO peers VALUES (?, ?)", peers.items())

    def save(self, old: Holdings, new: Holdings, receipts: Mapping[bytes, Receipt]) -> None:
        """All of the difference, or none of it."""
        with self._transaction():
            for name in old.streams.keys() | new.streams.keys():
                if old.streams.get(name) is not new.streams.get(name):
                    self._save_definition(name, old.streams.get(name), new.streams.get(name))
                    self._save_slices(name, old.streams.get(name), new.streams.get(name))
            for name in old.baselines.keys() - new.baselines.keys():
                self._db.execute("DELETE FROM baselines WHERE name = ?", (name,))
            for name, baseline in new.baselines.items():
                if baseline is not old.baselines.get(name):
                    sealed = seal(_baseline_record(baseline))
                    self._db.execute("REPLACE INTO baselines VALUES (?, ?)", (name, sealed))
            if receipts:
                self._save_receipts(receipts)

    def _save_definition(self, name: str, old: LocalStream | None, new: LocalStream | None) -> None:
        if new is None:
            self._db.execute("DELETE FROM streams WHERE name = ?", (name,))
        elif old is None or _stream_record(old) != _stream_record(new):
            self._db.execute(
                "REPLACE INTO streams VALUES (?, ?)", (name, seal(_stream_record(new)))
            )

    def _save_slices(self, name: str, old: LocalStream | None, new: LocalStream | None) -> None:
        before, after = _parts(old), _parts(new)
        self._db.executemany(
            "DELETE FROM summaries WHERE stream = ? AND slice = ? AND label = ?",
            ((name, *key) for key in before.keys() - after.keys()),
        )
        for key, (part, summary) in after.items():
            if key not in before or before[key][1] is not summary:
                times = clock.to_wall(part.first_at), clock.to_wall(part.last_at)
                sealed = seal(SummaryRecord(*times, part.loaded, StoredSummary.of(summary)))
                self._db.execute("REPLACE INTO summaries VALUES (?, ?, ?, ?)", (name, *key, sealed))

    def _save_receipts(self, receipts: Mapping[bytes, Receipt]) -> None:
        self._db.executemany(
            "INSERT INTO receipts (key, record) VALUES (?, ?)",
            ((key, seal(receipt)) for key, receipt in receipts.items()),
        )
        self._db.execute(
            "DELETE FROM receipts WHERE number <= (SELECT max(number) FROM receipts) - ?",
            (limits.MAX_IDEMPOTENCY_KEYS,),
        )

    def _read_slices(self) -> dict[str, list[Slice]]:
        records: defaultdict[tuple[str, int], dict[str, SummaryRecord]] = defaultdict(dict)
        for name, number, label, sealed in self._db.execute(
            "SELECT stream, slice, label, record FROM summaries ORDER BY stream, slice"
        ):
            records[name, number][label] = unseal(sealed, SummaryRecord)
        slices = defaultdict(list)
        for (name, number), by_label in records.items():
            latest = max(by_label.values(), key=lambda record: record.last_at)
            times = clock.from_wall(latest.first_at), clock.from_wall(latest.last_at)
            summaries = {label or None: r.summary.summary() for label, r in by_label.items()}
            slices[name].append(Slice(number, *times, latest.loaded, summaries))
        return slices

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with explaining(self._path), self._db:
            yield


def _parts(stream: LocalStream | None) -> dict[tuple[int, str], tuple[Slice, Summary]]:
    return {
        (part.number, label or _NO_LABEL): (part, summary)
        for part in (stream.slices if stream else ())
        for label, summary in part.summaries.items()
    }


def _stream_record(stream: LocalStream) -> StreamRecord:
    return StreamRecord(stream.definition, stream.revision, stream.explicit)


def _baseline_record(baseline: Baseline) -> BaselineRecord:
    summaries = [(label, StoredSummary.of(s)) for label, s in baseline.summaries.items()]
    frozen_at = clock.to_wall(baseline.frozen_at)
    return BaselineRecord(baseline.definition, summaries, frozen_at, **baseline.provenance.fields())


def _baseline(sealed: bytes) -> Baseline:
    was = unseal(sealed, BaselineRecord)
    return Baseline(
        was.definition,
        {label: stored.summary() for label, stored in was.summaries},
        Provenance.of(was),
        clock.from_wall(was.frozen_at),
    )
