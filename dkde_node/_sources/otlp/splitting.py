"""Cut a large protobuf request into small ones that hold the same.

Parsed, a message can take a hundred times its size. So only a small piece is parsed at a time.
"""

from collections.abc import Collection, Iterator, Sequence

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.otlp.fields import LENGTH, nested

Path = Sequence[Collection[int]]  # from the request down, the fields that lead to its many items

_FIXED_BYTES = {1: 8, 5: 4}  # by the type on the wire
_PIECE_BYTES = limits.MAX_OTLP_ITEM_BYTES
_MOST_FIELDS = 3 * limits.MAX_ROWS


class Splitter:
    def __init__(self) -> None:
        self._fields = self._bytes = 0

    def pieces(self, message: memoryview, path: Path) -> Iterator[bytes]:
        for piece in self._cut(message, path):
            self._bytes += len(piece)  # each repeats the resource and the scope of its items
            if self._bytes > 3 * limits.MAX_REQUEST_BYTES:
                raise _too_large()
            yield piece

    def _cut(self, message: memoryview, path: Path) -> Iterator[bytes]:
        if len(message) <= _PIECE_BYTES:
            yield bytes(message)
            return
        head, items = bytearray(), []
        for number, start, content, end in self._fields_of(message) if path else ():
            if number in path[0]:
                items.append((number, start, content, end))
            else:
                head += message[start:end]
        if not path or len(head) > _PIECE_BYTES:
            raise _too_large()
        held = bytearray()
        for number, start, content, end in items:
            if held and len(held) + end - start > _PIECE_BYTES:
                yield bytes(head + held)
                held.clear()
            if end - content <= _PIECE_BYTES:
                held += message[start:end]
            else:
                for piece in self._cut(message[content:end], path[1:]):
                    yield bytes(head + nested(number, piece))
        if held:
            yield bytes(head + held)

    def _fields_of(self, message: memoryview) -> Iterator[tuple[int, int, int, int]]:
        """The number, or 0 if it holds no message; the start, that of the content, and the end."""
        end = 0
        while (start := end) < len(message):
            self._fields += 1
            if self._fields > _MOST_FIELDS:
                raise LimitError(
                    f"a request holds at most {limits.MAX_ROWS:,} points or spans; send smaller "
                    "batches"
                )
            tag, content = _varint(message, start)
            if (kind := tag & 7) == LENGTH:
                size, content = _varint(message, content)
                end = content + size
            elif kind in _FIXED_BYTES:
                end = content + _FIXED_BYTES[kind]
            else:
                end = _varint(message, content)[1]
            if end > len(message) or kind not in (0, LENGTH, *_FIXED_BYTES):
                raise not_protobuf()
            yield tag >> 3 if kind == LENGTH else 0, start, content, end


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """Its value, and its end."""
    value = 0
    for place, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise not_protobuf()


def not_protobuf() -> InputError:
    return InputError(
        "the body is not an OTLP request of this route in protobuf, or is nested too deeply; "
        "check the Content-Type, and that metrics go to /v1/metrics and spans to /v1/traces"
    )


def _too_large() -> LimitError:
    return LimitError(
        f"a span, a point or a resource is over the limit of {_PIECE_BYTES:,} bytes; give it fewer "
        "attributes and events"
    )
