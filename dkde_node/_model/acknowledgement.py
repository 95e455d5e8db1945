"""What a node remembers of a request with an idempotency key, to answer its repeats."""

import hashlib
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from dkde_node._model.batch import Batch, Upload


class Acknowledgement(msgspec.Struct, frozen=True):
    accepted: int
    reasons: dict[str, int]  # of the rejected rows
    notes: tuple[str, ...] = ()
    fingerprint: bytes | None = None  # None from a release that took none


class Fingerprint:
    """Of the rows that a request holds, however their text is spelled or their columns ordered."""

    def __init__(self, upload: Upload, replacing: bool) -> None:
        offered = upload.offered
        names = [name.casefold() for name in offered.names or ()] if offered else []
        self._order = sorted(range(len(names)), key=names.__getitem__) or slice(None)
        self._hash = hashlib.sha256(ascii((sorted(names), replacing)).encode())

    def watching(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._hash.update(np.ascontiguousarray(batch.values[:, self._order]).data)
            weights = None if batch.weights is None else batch.weights.tobytes()
            self._hash.update(msgspec.msgpack.encode((batch.values.shape, batch.labels, weights)))
            if batch.tags or batch.times is not None:
                times = None if batch.times is None else batch.times.tobytes()
                self._hash.update(msgspec.msgpack.encode((sorted(batch.tags.items()), times)))
            if batch.counts is not None:
                self._hash.update(batch.counts.tobytes())
            yield batch

    def digest(self) -> bytes:
        return self._hash.digest()[:16]
