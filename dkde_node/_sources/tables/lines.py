"""Bytes to numbered lines, a run at a time, without ever waiting long on a live source."""

import codecs
import io
import select
import time
from typing import BinaryIO, NamedTuple, cast

import webencodings

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.tables.options import ReadOptions

_CHUNK_BYTES = 64 * 1024


class Run(NamedTuple):
    """Consecutive lines without their ends, and the number of the first."""

    first: int
    lines: list[str]


class LineSource:
    def __init__(self, source: BinaryIO, options: ReadOptions, *, live: bool) -> None:
        """The source is buffered, and has a file descriptor if it is live."""
        self.ended = False
        self._source = cast(io.BufferedIOBase, source)
        self._live = live
        unmarked = webencodings.Encoding(options.encoding, codecs.lookup(options.encoding))
        self._decoder = webencodings.IncrementalDecoder(unmarked, errors="strict")
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._skip = options.skip_rows
        self._next = 1
        self._partial = ""

    def ready(self, deadline: float) -> bool:
        """Whether there is input by this time of `time.monotonic`. Only live input can be late."""
        wait_s = max(deadline - time.monotonic(), 0)
        return not self._live or bool(select.select([self._source], [], [], wait_s)[0])

    def read(self) -> Run:
        """The lines, if any, that one more read of the source completes."""
        data = self._source.read1(_CHUNK_BYTES)  # `read` would wait for all of them
        self.ended = not data
        # The decoder holds back the first two bytes unless told, and they may be a whole row.
        flush = self.ended or (self._decoder.encoding is None and data[1:] == b"\n")
        try:
            text = self._decoder.decode(data, final=flush)
        except UnicodeError as error:
            raise InputError(
                f"from line {self._next} on, {error}; name the encoding with --encoding (such as "
                "cp1252), save a spreadsheet as CSV, or unpack a compressed file"
            ) from None
        text = self._partial + self._newlines.decode(text, final=self.ended)
        self._check_unicode(text)
        lines = text.split("\n")
        # Any other line lies within one chunk, which is far below the limit.
        if len(lines[0].encode()) > limits.MAX_LINE_BYTES:
            raise LimitError(
                f"line {self._next} is longer than {limits.MAX_LINE_BYTES:,} bytes; "
                "put each row on a line of its own"
            )
        self._partial = "" if self.ended and lines[-1] else lines.pop()
        first, self._next = self._next, self._next + len(lines)
        skipped = min(max(self._skip + 1 - first, 0), len(lines))
        return Run(first + skipped, lines[skipped:])

    def _check_unicode(self, text: str) -> None:
        """Some decoders, such as UTF-7's, give what no message and no file can hold."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line = self._next + text.count("\n", 0, error.start)
            raise InputError(
                f"line {line} holds half a surrogate pair (U+{ord(text[error.start]):X}), which is "
                "no Unicode character; check --encoding or the charset, or save the table as UTF-8"
            ) from None
