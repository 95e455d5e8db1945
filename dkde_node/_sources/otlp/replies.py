"""The bodies of OTLP's answers. They need no protobuf, so a refusal does not load it."""

from typing import Literal

import msgspec

from dkde_node._sources.otlp.fields import nested, number

Signal = Literal["metrics", "traces"]

_REJECTED = {"metrics": "rejectedDataPoints", "traces": "rejectedSpans"}


def success(signal: Signal, is_json: bool, rejected: int, message: str) -> bytes:
    """With a message, it is a partial success."""
    if is_json:
        partial = {_REJECTED[signal]: str(rejected), "errorMessage": message}
        return msgspec.json.encode({"partialSuccess": partial} if message else {})
    return nested(1, number(1, rejected) + nested(2, message.encode())) if message else b""


def failure(is_json: bool, message: str) -> bytes:
    """A `google.rpc.Status`."""
    return msgspec.json.encode({"message": message}) if is_json else nested(2, message.encode())
