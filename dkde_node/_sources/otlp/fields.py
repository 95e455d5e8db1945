"""The little of protobuf's wire format that a node writes without loading the library."""

LENGTH = 2  # the type of a field that holds a message or text


def number(field: int, value: int) -> bytes:
    return _varint(field << 3) + _varint(value)


def nested(field: int, content: bytes) -> bytes:
    return _varint(field << 3 | LENGTH) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    spelled = bytearray()
    while value > 0x7F:
        spelled.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*spelled, value])
