"""The streams that a node holds or has heard of, by name."""

from functools import cached_property

from dkde_node._errors import UnknownStreamError
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.stream import LocalStream
from dkde_node._model.definition import Definition
from dkde_node._model.names import check_stream_name
from dkde_node._protocol.streams import SharedStream, SharedStreams, marked_for


def _newness(stream: SharedStream) -> tuple[object, ...]:
    return stream.name, stream.precedence()


class KnownStreams:
    """It never changes, so whatever takes a pass over all the streams is worked out once."""

    def __init__(self, holdings: Holdings, heard: tuple[SharedStreams, ...]) -> None:
        self.holdings = holdings
        self.heard = heard
        self._every = (*heard, holdings.history.streams) if holdings.history.blocks else heard
        self._coarse_until: dict[str, float | None] = {}

    def __contains__(self, name: str) -> bool:
        holdings = self.holdings
        return name in holdings.streams or name in holdings.baselines or bool(self.variants(name))

    @cached_property
    def names(self) -> list[str]:
        heard = (stream.name for streams in self._every for stream in streams.all)
        return sorted({*self.holdings.streams, *self.holdings.baselines, *heard})

    @cached_property
    def disputed(self) -> list[str]:
        """The names that another node defines otherwise than this one answers for."""
        heard = (stream for streams in self.heard for stream in streams.all)
        return sorted({s.name for s in heard if s.definition != self.definition(s.name)})

    @cached_property
    def declarations(self) -> list[SharedStream]:
        """The newest definition of each stream, with no rows."""
        own = SharedStreams(
            s.declaration for s in self.holdings.streams.values() if not s.is_secret
        )
        every = [stream for streams in (*self._every, own) for stream in streams.all]
        sites = sorted((s.definition.site_min_rows or 0, s.name) for s in every)
        marks = {name: least for least, name in sites}
        distinct = {
            (s.name, s.definition.as_given().marked(marks[s.name]), s.revision): None for s in every
        }
        bare = sorted((SharedStream(*key, {}) for key in distinct), key=_newness)
        return list(SharedStreams(bare).all)

    def held(self, name: str, now: float) -> LocalStream | None:
        stream = self.holdings.streams.get(name)
        return stream and stream.at(now)

    def has_rows(self, name: str, now: float) -> bool:
        held = self.held(name, now)
        return bool(held and held.current)

    def variants(self, name: str) -> list[SharedStream]:
        """Those of the estimate come first, and the heaviest first among them."""
        return [stream for streams in self._every for stream in streams.named(name)]

    def coarse_until(self, name: str) -> float | None:
        """The latest on any node, since one with a definition of its own takes no other."""
        if name not in self._coarse_until:
            held = self.holdings.streams.get(name)
            times = (s.definition.coarse_until for s in (*self.variants(name), held) if s)
            self._coarse_until[name] = max(filter(None, times), default=None)
        return self._coarse_until[name]

    def marked(self, name: str) -> Definition:
        """The definition, with the highest `--min-rows` of any node that has the stream."""
        held = self.holdings.streams.get(name)
        own = [held.declaration] if held and (held.backlogs or held.sizing.min_rows) else []
        return marked_for(self.definition(name), [*self.variants(name), *own])

    def definition(self, name: str) -> Definition:
        """This node's own; otherwise the newest revision of the heaviest variant."""
        if held := self.holdings.streams.get(name):
            return held.definition
        if variants := self.variants(name):
            alike = (stream for stream in variants if stream.key == variants[0].key)
            return max(alike, key=SharedStream.seniority).definition
        if name in self.holdings.baselines:
            return self.holdings.baselines[name].definition
        known = ", ".join(self.names[:10]) or "none yet"
        raise UnknownStreamError(
            f"this node neither holds nor has heard of a stream {check_stream_name(name)!r}; "
            f"its streams: {known}"
        )
