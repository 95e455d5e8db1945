"""The stream that a metric goes to, by the name that its sender gives it."""

import hashlib
import re
import unicodedata

from dkde_node import _limits as limits

_NOT_IN_A_STREAM_NAME = re.compile(r"[^A-Za-z0-9._-]")
_DIGEST_CHARS = 12


def stream_named(name: str) -> str:
    """In another script a name is all underscores, so a digest of it keeps it from others.

    One that is too long stays too long.
    """
    if name.isascii() or len(name) > limits.MAX_NAME_CHARS:
        return _NOT_IN_A_STREAM_NAME.sub("_", name)
    name = unicodedata.normalize("NFC", name)
    start = _NOT_IN_A_STREAM_NAME.sub("_", name)[: limits.MAX_NAME_CHARS - _DIGEST_CHARS - 1]
    return f"{start}-{hashlib.sha256(name.encode()).hexdigest()[:_DIGEST_CHARS]}"
