"""How a stream comes by its definition: from the user, from the cluster, or from its first rows."""

from dataclasses import replace

import msgspec

from dkde_node._errors import ConflictError
from dkde_node._holdings.converting import converted
from dkde_node._holdings.delivering import for_a_gateway, with_history
from dkde_node._holdings.holdings import Holdings
from dkde_node._holdings.room import Room
from dkde_node._holdings.stream import LocalStream
from dkde_node._holdings.surroundings import Surroundings
from dkde_node._model.definition import Definition
from dkde_node._model.offered import Offered
from dkde_node._protocol.streams import SharedStream

_LARGEST_REVISION = (1 << 63) - 1  # on the wire
_RACE_ROUNDS = 3  # a definition heard this soon after a stream's first rows was meant for them


def define(holdings: Holdings, name: str, definition: Definition, around: Surroundings) -> Holdings:
    """A call to this node, which alone can give the rows that it holds new terms."""
    held = holdings.streams.get(name) or LocalStream(
        name, definition, around.sizing, created_at=around.now
    )
    same_columns = held.definition.columns == definition.columns
    is_hidden = held.outlasting_count or held.waiting_count or held.unproven_count
    if (held.current or is_hidden) and not same_columns:
        raise ConflictError(
            f"stream {name!r} holds data under other columns ({held.definition.names}, with their "
            "scales and bounds); delete the stream first, or use another name"
        )
    known: list[SharedStream | LocalStream] = [held, *around.variants(name)]
    newest = max(known, key=lambda stream: stream.revision)
    # Rows are filed by tags and time, and a client of release 0.1.0 knows of neither.
    for earlier in known[: 1 if name in around.deleted else None]:
        if earlier.definition.columns == definition.columns:
            definition = definition.keeping(earlier.definition)
    if holdings.dispatches is not None:
        definition = for_a_gateway(name, definition)
    is_news = newest.revision == 0 or newest.definition.marked(None) != definition.marked(None)
    revision = min(newest.revision + is_news, _LARGEST_REVISION)
    keep_s, floor = definition.span_s, definition.min_kernel_weight or 0.0
    kept = held.slices if same_columns else ()
    stream = replace(
        held,
        definition=definition,
        revision=revision,
        explicit=True,
        handed_floor=0.0,
        slices=tuple(replace(part, keep_s=keep_s, floor=floor) for part in kept),
        backlogs={way: own.under(keep_s, floor) for way, own in held.backlogs.items()},
    )
    Room(stream, holdings, around)
    return holdings.with_stream(stream.at(around.now))


def stream_for(
    holdings: Holdings,
    name: str,
    offered: Offered,
    around: Surroundings,
    *,
    window_s: float | None = None,
    history_s: float | None = None,
    insist: bool = False,
) -> LocalStream:
    """The stream that such rows go to. With `insist`, it may contradict the cluster's columns."""
    if name in holdings.streams:
        return _with_tags(holdings.streams[name], offered)
    variants = sorted(around.variants(name), key=SharedStream.seniority, reverse=True)
    is_kept = name not in around.deleted or name in holdings.history.counts
    for heard in variants:
        if offered.places_in(heard.definition) is not None:
            definition = heard.definition if is_kept else heard.definition.bare()
            if not (is_kept or heard.revision or definition is heard.definition):
                break
            stream = LocalStream(
                name, definition, around.sizing, heard.revision, created_at=around.now
            )
            return _with_tags(stream, offered)
    if variants and not insist and name not in around.deleted:
        raise offered.mismatch(name, variants[0].definition)
    definition = offered.definition(window_s, history_s)
    return LocalStream(name, definition, around.sizing, created_at=around.now)


def _with_tags(stream: LocalStream, offered: Offered) -> LocalStream:
    """A stream that nobody has defined takes the tags that its rows bring."""
    own = stream.definition
    if stream.revision or all(tag in own.tags for tag in offered.tags):
        return stream
    brought = msgspec.structs.replace(own, tags=tuple(offered.tags))
    return replace(stream, definition=own.keeping(brought))


def following(stream: LocalStream, around: Surroundings) -> LocalStream:
    """The stream under the cluster's newer definition, if there is one that it should take.

    Its rows keep their terms; see `LocalStream`.
    """
    if stream.explicit:
        return _beside_gateways(stream, around)
    lost_race = stream.revision == 0 and (
        around.now - stream.created_at < _RACE_ROUNDS * around.period_s
    )
    for heard in around.variants(stream.name):
        own, other = stream.definition, heard.definition
        if heard.revision < stream.revision:
            break
        if heard.revision == stream.revision:
            if other is not own and other.columns == own.columns:
                stream = _enriched(stream, other, around)
        elif other.columns == own.columns:
            return replace(stream, definition=other.keeping(own), revision=heard.revision)
        elif lost_race and (moved := converted(stream, other.keeping(own))):
            return replace(moved, revision=heard.revision)
    return stream


def _beside_gateways(stream: LocalStream, around: Surroundings) -> LocalStream:
    """Gateways that define a stream just as this node does give it the history that they need."""
    theirs = with_history(stream)
    heard = (variant.definition.marked(None) for variant in around.variants(stream.name))
    is_delivered = theirs is not stream and around.callers.feeding(stream.name)
    return theirs if is_delivered and theirs.definition in heard else stream


def _enriched(stream: LocalStream, other: Definition, around: Surroundings) -> LocalStream:
    """Of two definitions that are as new, the one with tags, history or `adaptive` wins."""
    own = stream.definition
    brings_history = other.history_s and not (own.history_s or stream.revision)
    richer = other.keeping(own) if brings_history else own.keeping(other)
    if (richer.bandwidth, other.bandwidth) == ("auto", "adaptive"):
        richer = msgspec.structs.replace(richer, bandwidth="adaptive")
    is_same = richer == own or stream.name in around.deleted
    return stream if is_same else replace(stream, definition=richer)
