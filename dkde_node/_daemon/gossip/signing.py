"""HMAC-SHA-256 over gossip. A reply's signature covers its request's, so it answers no other."""

import hmac
from base64 import urlsafe_b64encode
from collections.abc import Iterable

HEADER = "Dkde-Mac"


def sign_request(key: bytes, body: bytes) -> str:
    return _sign(key, b"request\n", body)


def sign_reply(key: bytes, request_signature: str, body: bytes) -> str:
    return _sign(key, b"reply\n" + request_signature.encode() + b"\n", body)


def signer_of(keys: Iterable[bytes], body: bytes, signature: str) -> bytes | None:
    """The key that signed a request, if it is one of these."""
    return next((key for key in keys if matches(sign_request(key, body), signature)), None)


def matches(expected: str, given: str) -> bool:
    return given.isascii() and hmac.compare_digest(expected, given)


def _sign(key: bytes, context: bytes, body: bytes) -> str:
    digest = hmac.new(key, context, "sha256")
    digest.update(body)
    return urlsafe_b64encode(digest.digest()).decode().rstrip("=")
