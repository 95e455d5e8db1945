"""A gzipped table, inflated as it is read."""

import gzip
import zlib
from typing import Any, cast

from dkde_node._errors import InputError
from dkde_node._sources.tables.formats.chunks import CHUNK_BYTES, Chunks, check_inflation

MAGIC = b"\x1f\x8b"


class _Counted:
    """What `gzip` needs of a file."""

    def __init__(self, chunks: Chunks) -> None:
        self.given_bytes = 0
        self._chunks = chunks
        self._held = bytearray()

    def read(self, size: int) -> bytes:
        while len(self._held) < size and (chunk := next(self._chunks, b"")):
            self._held += chunk
        given = bytes(self._held[:size])
        del self._held[:size]
        self.given_bytes += len(given)
        return given


def inflated(chunks: Chunks, most_bytes: int | None, packed_bytes: int = 0) -> Chunks:
    """`packed_bytes` is the file's size, if that is known."""
    packed, size = _Counted(chunks), 0
    try:
        with gzip.GzipFile(fileobj=cast(Any, packed), mode="rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                size += len(chunk)
                check_inflation(max(packed_bytes, packed.given_bytes), size, most_bytes)
                yield chunk
    except EOFError:
        raise InputError("it is compressed with gzip, and cut short; copy it again") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"its gzip is damaged ({error}); copy it again") from None
