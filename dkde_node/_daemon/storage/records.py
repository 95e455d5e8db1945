"""The values in the database: msgpack maps behind a CRC-32, since SQLite checks only its own pages.

Arrays are little-endian float64, so a restarted node holds its data bit for bit.
"""

from __future__ import annotations

import zlib
from typing import TypeVar

import msgspec
import numpy as np

from dkde_node._daemon.storage.database import DamageError
from dkde_node._density.kernels.sets import Floats, Kernels
from dkde_node._density.kernels.summary import Summary
from dkde_node._model.definition import Definition
from dkde_node._model.provenance import Scope

_Record = TypeVar("_Record")


class StoredSummary(msgspec.Struct):
    weights: bytes
    means: bytes
    covariances: bytes
    minimum: bytes
    maximum: bytes
    squared_weight: float

    @classmethod
    def of(cls, summary: Summary) -> StoredSummary:
        kernels = summary.kernels
        return cls(
            _bytes(kernels.weights),
            _bytes(kernels.means),
            _bytes(kernels.covariances),
            _bytes(summary.minimum),
            _bytes(summary.maximum),
            float(summary.squared_weight),
        )

    def summary(self) -> Summary:
        minimum = _array(self.minimum)
        d = len(minimum)
        means, covariances = _array(self.means), _array(self.covariances)
        kernels = Kernels(_array(self.weights), means.reshape(-1, d), covariances.reshape(-1, d, d))
        return Summary(kernels, minimum, _array(self.maximum), self.squared_weight)


class StreamRecord(msgspec.Struct):
    definition: Definition
    revision: int
    explicit: bool


class SummaryRecord(msgspec.Struct):
    """One label's part of a time slice. Times are Unix seconds."""

    first_at: float
    last_at: float
    loaded: bool
    summary: StoredSummary


class BaselineRecord(msgspec.Struct):
    definition: Definition
    summaries: list[tuple[str | None, StoredSummary]]
    frozen_at: float
    scope: Scope
    round: int | None
    age_s: float | None
    converged: bool
    imbalance: float
    nodes: int


def seal(record: msgspec.Struct) -> bytes:
    packed = msgspec.msgpack.encode(record)
    return zlib.crc32(packed).to_bytes(4, "little") + packed


def unseal(sealed: bytes, kind: type[_Record]) -> _Record:
    if not isinstance(sealed, bytes) or zlib.crc32(sealed[4:]).to_bytes(4, "little") != sealed[:4]:
        raise DamageError("a record fails its checksum")
    try:
        return msgspec.msgpack.decode(sealed[4:], type=kind)
    except msgspec.DecodeError as error:
        raise DamageError(f"a record cannot be read: {error}") from None


def _bytes(array: Floats) -> bytes:
    return array.astype("<f8", copy=False).tobytes()


def _array(data: bytes) -> Floats:
    return np.frombuffer(data, "<f8")
