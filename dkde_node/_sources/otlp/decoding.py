"""A request's body as the messages of `opentelemetry-proto`."""

import json
from collections.abc import Iterator
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message

from dkde_node import _limits as limits
from dkde_node._errors import InputError, LimitError
from dkde_node._sources.otlp.splitting import Path, Splitter, not_protobuf

_Message = TypeVar("_Message", bound=Message)

# No row needs these. OTLP writes their ids in hex, which protobuf's parser would take for base64.
_UNREAD = frozenset(["traceId", "spanId", "parentSpanId", "links", "events", "exemplars"])


def in_pieces(body: bytes, kind: type[_Message], path: Path) -> Iterator[_Message]:
    """One request, or several that hold its items between them."""
    return (parsed(kind, piece) for piece in Splitter().pieces(memoryview(body), path))


def parsed(kind: type[_Message], spelled: bytes) -> _Message:
    try:
        return kind.FromString(spelled)
    except (DecodeError, RecursionError, UnicodeError):
        raise not_protobuf() from None


def from_json(body: bytes, kind: type[_Message]) -> _Message:
    if sum(map(body.count, (b",", b"{", b"["))) > limits.MAX_OTLP_JSON_VALUES:
        raise LimitError(
            f"a request in JSON holds at most {limits.MAX_OTLP_JSON_VALUES:,} values; send "
            "smaller batches, or protobuf"
        )
    try:
        document = json.loads(body or b"{}", object_hook=_wanted, parse_constant=str)
        if not isinstance(document, dict):
            raise ValueError("it is no object")
        return json_format.ParseDict(
            document, kind(), ignore_unknown_fields=True, max_recursion_depth=limits.MAX_JSON_DEPTH
        )
    except RecursionError:
        raise InputError("the body is nested too deeply for an OTLP request") from None
    except (json_format.Error, ValueError, TypeError, OverflowError, SystemError) as error:
        cause = ascii(str(error)[:300])[1:-1]
        raise InputError(f"the body is not an OTLP request in JSON: {cause}") from None


def _wanted(fields: dict[str, Any]) -> dict[str, Any]:
    if _UNREAD.isdisjoint(fields):
        return fields
    return {key: value for key, value in fields.items() if key not in _UNREAD}
