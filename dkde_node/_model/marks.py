"""A short number that stands for some bytes, and is the same on every node."""

import hashlib


def mark_of(data: bytes) -> int:
    """Of 63 bits, so that every format holds it."""
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest()) >> 1
