"""Bytes to numbered lines, a run at a time, without ever waiting long on a live source."""

import codecs
import selectors
import time
from typing import BinaryIO, NamedTuple

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._tables.options import ReadOptions

_CHUNK_BYTES = 64 * 1024
_NOT_TEXT = (
    "name its encoding with --encoding (such as cp1252 or utf-16); "
    "save a spreadsheet as CSV, and unpack a compressed file"
)


class Run(NamedTuple):
    """Consecutive lines without their ends, and the number of the first."""

    first: int
    lines: list[str]


class LineSource:
    def __init__(self, source: BinaryIO, options: ReadOptions, *, live: bool) -> None:
        self.ended = False
        self._source = source
        # A buffered `read` waits until it has all that was asked for; `read1` does not.
        self._read = getattr(source, "read1", source.read)
        self._live = live
        self._encoding = options.encoding
        self._decoder = codecs.getincrementaldecoder(options.encoding)()
        self._skip = options.skip_rows
        self._next = 1
        self._partial = ""
        self._after_cr = False

    def ready(self, deadline: float) -> bool:
        """Whether there is input by this time of `time.monotonic`. Only live input can be late."""
        if not self._live:
            return True
        with selectors.PollSelector() as selector:
            try:
                selector.register(self._source, selectors.EVENT_READ)
            except ValueError:  # no file descriptor: the source is in memory
                return True
            return bool(selector.select(deadline - time.monotonic()))

    def read(self) -> Run:
        """The lines, if any, that one more read of the source completes."""
        data = self._read(_CHUNK_BYTES)
        self.ended = not data
        lines = (self._partial + self._decode(data)).split("\n")
        if self._next == 1:
            lines[0] = lines[0].removeprefix("\ufeff")
            if "\0" in lines[0]:
                raise InputError(f"it holds binary data, not text: {_NOT_TEXT}")
        # Any other line lies within one chunk, which is far below the limit.
        if len(lines[0].encode(errors="replace")) > limits.MAX_LINE_BYTES:
            raise LimitError(
                f"line {self._next} is longer than {limits.MAX_LINE_BYTES:,} bytes; "
                "put each row on a line of its own"
            )
        self._partial = "" if self.ended and lines[-1] else lines.pop()
        first, self._next = self._next, self._next + len(lines)
        skipped = min(max(self._skip + 1 - first, 0), len(lines))
        return Run(first + skipped, lines[skipped:])

    def _decode(self, data: bytes) -> str:
        try:
            text = self._decoder.decode(data, final=not data)
        except UnicodeError as error:
            before = data[: getattr(error, "start", 0)]
            line = self._next + max(before.count(b"\n"), before.count(b"\r"))
            encoding = self._encoding.removesuffix("-sig")
            raise InputError(f"line {line} is not {encoding} text: {_NOT_TEXT}") from None
        # Universal newlines would hold a reading that ends in CR until the next one came.
        if text:
            split_pair, self._after_cr = self._after_cr and text[0] == "\n", text[-1] == "\r"
            text = text[1:] if split_pair else text
        return text.replace("\r\n", "\n").replace("\r", "\n")
