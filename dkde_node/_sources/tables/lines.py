"""Bytes to numbered lines, a run at a time, without ever waiting long on a live source."""

import codecs
import io
import re
import select
import time
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import webencodings

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.options import ReadOptions

_SPOILT = "\ufffd"  # ends a line that is not as it was sent, so that it is no JSON
_SURROGATE = re.compile("[\ud800-\udfff]")
_KEPT_CHARS = 200  # of a line that is too long
_LOOK_S = 0.2  # between two looks at whether to stop
_LAST_READS = 2  # enough for all that a pipe holds


class Run(NamedTuple):
    """Consecutive lines without their ends, and the number of the first."""

    first: int
    lines: list[str]


def encoding_of(options: ReadOptions) -> webencodings.Encoding:
    return webencodings.Encoding(options.encoding, codecs.lookup(options.encoding))


class LineSource:
    """A file stops at a line that is no text, or too long. A pipe keeps that as its `fault`."""

    def __init__(
        self,
        chunks: Iterator[bytes],
        options: ReadOptions,
        *,
        pipe: BinaryIO | None = None,
        start: bytes = b"",
    ) -> None:
        """`pipe` is where the chunks come from, if that is live, and `start` was taken from it."""
        self.ended = False
        self.is_live = pipe is not None
        self.fault: InputError | None = None
        self._chunks, self._pipe, self._start = chunks, pipe, start
        errors = "surrogateescape" if self.is_live else "strict"
        self._decoder = webencodings.IncrementalDecoder(encoding_of(options), errors=errors)
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._skip = options.skip_rows
        self._next = 1
        self._partial = ""
        self._overlong = False
        self._reads_left: int | None = None

    def ready(self, deadline: float) -> bool:
        """Whether there is input by this time of `time.monotonic`. Only live input can be late."""
        wait_s = max(deadline - time.monotonic(), 0)
        if self._pipe is None or self._start:
            return True
        return bool(select.select([self._pipe], [], [], wait_s)[0])

    def stop(self) -> None:
        """End a live source after the whole lines that it holds. A signal's handler may call it."""
        if self.is_live:
            self._reads_left = _LAST_READS

    def read(self) -> Run:
        """The lines, if any, that one more read of the source completes."""
        data = self._chunk()
        self.ended = not data
        if data is None:
            return Run(self._next, [])
        # The decoder holds back the first two bytes unless told, and they may be a whole row.
        flush = self.ended or (self._decoder.encoding is None and data[1:] == b"\n")
        try:
            text = self._decoder.decode(data, final=flush)
        except UnicodeError as error:
            raise _undecodable(f"from line {self._next} on, {error}") from None
        text = self._partial + self._as_unicode(self._newlines.decode(text, final=self.ended))
        lines = text.split("\n")
        # Any other line lies within one chunk, which is far below the limit.
        if self._overlong or len(lines[0].encode()) > limits.MAX_LINE_BYTES:
            self._spoil(
                LimitError(
                    f"line {self._next} is longer than {limits.MAX_LINE_BYTES:,} bytes; "
                    "put each row on a line of its own"
                )
            )
            lines[0], self._overlong = lines[0][:_KEPT_CHARS] + _SPOILT, len(lines) == 1
        self._partial = "" if self.ended and lines[-1] else lines.pop()
        first, self._next = self._next, self._next + len(lines)
        skipped = min(max(self._skip + 1 - first, 0), len(lines))
        return Run(first + skipped, lines[skipped:])

    def _chunk(self) -> bytes | None:
        """None once it is stopped."""
        if self._start:
            data, self._start = self._start, b""
            return data
        while self._reads_left is None and not self.ready(time.monotonic() + _LOOK_S):
            pass
        if self._reads_left is not None:
            if not (self._reads_left and self.ready(0)):
                return None
            self._reads_left -= 1
        data = next(self._chunks, b"")
        # A writer that is stopped with us may leave half a line, such as half a number.
        return data if data or self._reads_left is None else None

    def _as_unicode(self, text: str) -> str:
        """Some decoders, such as UTF-7's, give what no message and no file can hold."""
        found = None if text.isascii() else _SURROGATE.search(text)
        if found is None:
            return text
        line, code = self._next + text.count("\n", 0, found.start()), ord(found[0])
        if self.is_live and 0xDC80 <= code <= 0xDCFF:
            self._spoil(
                _undecodable(f"line {line} has the byte {code & 0xFF:#x}, which is no text")
            )
        else:
            self._spoil(
                InputError(
                    f"line {line} holds half a surrogate pair (U+{code:X}), which is no Unicode "
                    "character; check --encoding or the charset, or save the table as UTF-8"
                )
            )
        return _SURROGATE.sub("\0", text)  # which JSON forbids, in strings too

    def _spoil(self, fault: InputError) -> None:
        if not self.is_live:
            raise fault
        self.fault = self.fault or fault


def _undecodable(what: str) -> InputError:
    return InputError(f"{what}; name the encoding with --encoding, such as cp1252")
