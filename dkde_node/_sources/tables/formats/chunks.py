"""Bytes that come a piece at a time, from a file or from whatever unpacks one."""

import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO, cast

from dkde_node import _limits as limits
from dkde_node._errors import LimitError

CHUNK_BYTES = 64 * 1024

Chunks = Iterator[bytes]  # none is empty


def chunks_of(source: BinaryIO) -> Chunks:
    """Each takes one read, so a pipe gives what it has."""
    return iter(lambda: cast(io.BufferedIOBase, source).read1(CHUNK_BYTES), b"")


def in_chunks(lines: Iterable[bytes]) -> Chunks:
    held = bytearray()
    for line in lines:
        held += line + b"\n"
        while len(held) >= CHUNK_BYTES:
            yield bytes(held[:CHUNK_BYTES])
            del held[:CHUNK_BYTES]
    if held:
        yield bytes(held)


def whole(chunks: Chunks, most_bytes: int, refusal: str) -> bytearray:
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) > most_bytes:
            raise LimitError(refusal)
    return held


def check_inflation(packed_bytes: int, bytes_: int, most_bytes: int | None) -> None:
    if most_bytes is not None and bytes_ > most_bytes:
        raise LimitError(f"it inflates past the limit of {most_bytes:,} bytes; split it")
    if bytes_ > max(limits.FREE_INFLATION_BYTES, limits.MAX_INFLATION * packed_bytes):
        raise LimitError(
            f"it inflates to over {limits.MAX_INFLATION} times its size, and past "
            f"{limits.FREE_INFLATION_BYTES // limits.MIB} MiB; if you trust it, give it as plain "
            "CSV or NDJSON"
        )
