"""A record is a CRC-32 and the msgpack that it covers, since SQLite checks only its own pages."""

import zlib
from typing import TypeVar

import msgspec

_Record = TypeVar("_Record")


class DamageError(Exception):
    """The file opens, but what it holds is not what was written."""


def seal(record: msgspec.Struct | bytes, key: tuple[object, ...] = ()) -> bytes:
    """The checksum also covers the key that the record is filed under."""
    packed = msgspec.msgpack.encode(record)
    return _checksum(packed, key) + packed


def unseal(sealed: object, kind: type[_Record], key: tuple[object, ...] = ()) -> _Record:
    which = f"the record of {ascii(key)[:200]}" if key else "a record"
    if not isinstance(sealed, bytes) or _checksum(sealed[4:], key) != sealed[:4]:
        raise DamageError(f"{which} fails its checksum")
    try:
        return msgspec.msgpack.decode(sealed[4:], type=kind)
    except msgspec.DecodeError as error:
        raise DamageError(f"{which} cannot be read: {error}") from None


def _checksum(packed: bytes, key: tuple[object, ...]) -> bytes:
    start = zlib.crc32(msgspec.msgpack.encode(key)) if key else 0
    return zlib.crc32(packed, start).to_bytes(4, "little")
