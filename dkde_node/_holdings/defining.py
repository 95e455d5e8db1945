"""How a stream comes by its definition: from the user, from the cluster, or from its first rows."""

import math
from dataclasses import replace

from dkde_node._errors import ConflictError
from dkde_node._holdings.converting import converted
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
    held = holdings.streams.get(name) or LocalStream(name, definition, around.sizing)
    same_columns = held.definition.columns == definition.columns
    if (held.current or held.outlasting_count) and not same_columns:
        raise ConflictError(
            f"stream {name!r} holds data under other columns ({held.definition.names}, with their "
            "scales and bounds); delete the stream first, or use another name"
        )
    known: list[SharedStream | LocalStream] = [held, *around.variants(name)]
    newest = max(known, key=lambda stream: stream.revision)
    is_news = newest.revision == 0 or newest.definition != definition
    revision = min(newest.revision + is_news, _LARGEST_REVISION)
    keep_s, floor = definition.window_s or math.inf, definition.min_kernel_weight or 0.0
    kept = held.slices if same_columns else ()
    stream = replace(
        held,
        definition=definition,
        revision=revision,
        explicit=True,
        handed_floor=0.0,
        slices=tuple(replace(part, keep_s=keep_s, floor=floor) for part in kept),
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
    insist: bool = False,
) -> LocalStream:
    """The stream that such rows go to. With `insist`, it may contradict the cluster's columns."""
    if name in holdings.streams:
        return holdings.streams[name]
    variants = around.variants(name)
    for heard in variants:
        if offered.places_in(heard.definition) is not None:
            return LocalStream(
                name, heard.definition, around.sizing, heard.revision, created_at=around.now
            )
    if variants and not insist and name not in around.deleted:
        raise offered.mismatch(name, variants[0].definition)
    return LocalStream(name, offered.definition(window_s), around.sizing, created_at=around.now)


def following(stream: LocalStream, around: Surroundings) -> LocalStream:
    """The stream under the cluster's newer definition, if there is one that it should take.

    Its rows keep their terms; see `LocalStream`.
    """
    if stream.explicit:
        return stream
    lost_race = stream.revision == 0 and (
        around.now - stream.created_at < _RACE_ROUNDS * around.period_s
    )
    for heard in around.variants(stream.name):
        if heard.revision <= stream.revision:
            break
        if heard.definition.columns == stream.definition.columns:
            return replace(stream, definition=heard.definition, revision=heard.revision)
        if lost_race and (moved := converted(stream, heard.definition)):
            return replace(moved, revision=heard.revision)
    return stream
