"""Attributes as the values of tags, and as the identity of a series."""

import hashlib
from collections.abc import Iterable, Sequence

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from dkde_node._sources.otlp.export import Tags

# What older instrumentation calls them, which is still the default in several SDKs.
_FORMER_NAMES = {
    "http.request.method": "http.method",
    "http.response.status_code": "http.status_code",
}


class Tagger:
    def __init__(self, names: Sequence[str]) -> None:
        self.nothing: Tags = (None,) * len(names)
        own = {name: place for place, name in enumerate(names)}
        former = {old: own[new] for new, old in _FORMER_NAMES.items() if new in own}
        self._places = former | own
        self.keys = list(self._places)  # of the attributes that matter

    def tags(self, attributes: Iterable[KeyValue], outer: Tags) -> Tags:
        wanted = (one for one in attributes if one.key in self._places)
        return self.of(((one.key, text_of(one.value)) for one in wanted), outer)

    def of(self, attributes: Iterable[tuple[str, str | None]], outer: Tags) -> Tags:
        """They take the place of those of the scope or the resource."""
        found = list(outer)
        for key, text in attributes:
            if (place := self._places.get(key)) is not None:
                found[place] = text
        return tuple(found)


def text_of(value: AnyValue) -> str | None:
    """A list or a map is no tag."""
    match value.WhichOneof("value"):
        case "string_value":
            return value.string_value
        case "int_value":
            return str(value.int_value)
        case "bool_value":
            return str(value.bool_value).lower()
        case "double_value":
            return repr(value.double_value).removesuffix(".0")
    return None


def digest(attributes: Sequence[KeyValue], *more: object) -> bytes:
    """The same in whatever order they come."""
    spelled = sorted(attribute.SerializeToString() for attribute in attributes)
    return hashlib.blake2b(ascii((spelled, more)).encode(), digest_size=16).digest()
