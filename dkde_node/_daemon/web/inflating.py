"""Undo a body's `Content-Encoding` piece by piece, and check that the body was whole."""

import zlib
from collections.abc import Iterator
from http import HTTPStatus

from aiohttp import web

from dkde_node import _limits as limits
from dkde_node._daemon.web.problems import HttpError
from dkde_node._errors import LimitError

# Small steps in, since zlib copies the rest of its input at the end of every member.
_STEP_IN_BYTES = 1 << 14
_STEP_OUT_BYTES = 1 << 18
_PLAIN = ("", "identity", "utf-8", "utf8")  # some clients put the charset in this header


class Inflater:
    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        self._member: zlib._Decompress | None = None  # gzip files may be joined end to end
        self._members = 0

    def pieces(self, chunk: bytes) -> Iterator[bytes]:
        """Each piece is small, and quick to make. It may be empty."""
        for start in range(0, len(chunk), _STEP_IN_BYTES):
            rest = chunk[start : start + _STEP_IN_BYTES]
            more = True
            while more:
                member = self._member = self._member or self._next_member(rest[0])
                try:
                    piece = member.decompress(rest, _STEP_OUT_BYTES)
                except zlib.error as error:
                    raise self._refusal(f"is damaged ({error})") from None
                if member.eof:
                    rest, self._member = member.unused_data, None
                else:
                    rest = member.unconsumed_tail
                more = bool(rest) or (not member.eof and len(piece) == _STEP_OUT_BYTES)
                yield piece

    def finish(self) -> None:
        if self._member is not None:
            raise self._refusal("is cut short")

    def _next_member(self, first_byte: int) -> "zlib._Decompress":
        self._members += 1
        if self._members > limits.MAX_GZIP_MEMBERS:
            raise LimitError(
                f"the body has over {limits.MAX_GZIP_MEMBERS:,} compressed parts; "
                "compress it as one"
            )
        if self._encoding != "deflate":
            return zlib.decompressobj(16 + zlib.MAX_WBITS)
        # Clients send `deflate` both with zlib's header and without it.
        has_header = first_byte & 0x0F == zlib.DEFLATED
        return zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)

    def _refusal(self, fault: str) -> HttpError:
        return HttpError(
            HTTPStatus.BAD_REQUEST,
            f"the body has the Content-Encoding {self._encoding}, and {fault}; nothing was "
            "taken from it, so send it again",
        )


def inflater_for(request: web.Request) -> Inflater | None:
    """None for a body that is not compressed."""
    if "Content-Encoding" not in request.headers:
        return None
    named = ",".join(request.headers.getall("Content-Encoding")).lower().split(",")
    encoding = ", ".join(name for name in map(str.strip, named) if name not in _PLAIN)
    if not encoding:
        return None
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise HttpError(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            f"the Content-Encoding {encoding[:100]!r} is not supported; use gzip, deflate or none",
        )
    return Inflater(encoding)
