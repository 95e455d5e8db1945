"""What a hub tells a gateway of the cluster: every definition, and the estimates that fit."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from dkde_node import _limits as limits
from dkde_node._api.answers.subject import QueriedStream, Subject, Subjects
from dkde_node._model.definition import Definition
from dkde_node._model.marks import mark_of
from dkde_node._model.series import is_tagged
from dkde_node._protocol.gateways.thinning import copy_of
from dkde_node._protocol.gateways.visits import Gloss, Outlook
from dkde_node._protocol.streams import SharedStream, SharedStreams

_MOST_UNASKED = 16  # streams that a gateway does not hold
_UNASKED_BYTES = 1_900  # for each column of those
_KEPT_COPIES = 4 * limits.MAX_STREAMS


class _Copy(NamedTuple):
    source: int  # stands for the rows that it was made from
    stream: SharedStream
    mark: int
    size_bytes: int
    has_tags: bool


class Outlooks:
    """It suits one thread. Gateways that hold the same streams share the work."""

    def __init__(self) -> None:
        self._copies: dict[tuple[str, int], _Copy] = {}

    def of(
        self,
        declarations: Sequence[SharedStream],
        subjects: Mapping[str, Subjects],
        held: Sequence[str],
        has: tuple[int, int],
    ) -> Outlook:
        chosen = self._chosen(lambda name: subjects[name]("cluster"), [*subjects], {*held})
        defined = sum(_mark_of(s.name, s.definition, s.revision) for s in declarations)
        marks = defined % (1 << 63), sum(copy.mark for _, copy in chosen) % (1 << 63)
        return Outlook(
            marks,
            None if marks[0] == has[0] else SharedStreams(declarations),
            None if marks[1] == has[1] else SharedStreams(copy.stream for _, copy in chosen),
            {copy.stream.name: _gloss(subject, copy) for subject, copy in chosen},
        )

    def _chosen(
        self, subject_of: Callable[[str], Subject], names: Sequence[str], held: set[str]
    ) -> list[tuple[Subject, _Copy]]:
        """The gateway's own streams share the room by their columns. Others get what is left."""
        own = [subject_of(name) for name in names if name in held]
        columns = sum(len(subject.stream.definition.columns) for subject in own)
        chosen = []
        for subject in own:
            share = len(subject.stream.definition.columns) / columns
            if copy := self._copy(subject, round(share * limits.OUTLOOK_BYTES)):
                chosen.append((subject, copy))
        room = limits.OUTLOOK_BYTES - sum(copy.size_bytes for _, copy in chosen)
        for subject in map(subject_of, [n for n in names if n not in held][:_MOST_UNASKED]):
            share = _UNASKED_BYTES * len(subject.stream.definition.columns)
            copy = self._copy(subject, share) if share <= room else None
            if copy is not None and copy.size_bytes <= room:
                chosen.append((subject, copy))
                room -= copy.size_bytes
        return chosen

    def _copy(self, subject: Subject, room: int) -> _Copy | None:
        stream, key = subject.stream, (subject.stream.name, room)
        if not stream.series:
            return None
        copy, source = self._copies.pop(key, None), _source_of(stream)
        if copy is None or copy.source != source:
            definition = stream.definition.as_given()
            shared, packed = copy_of(SharedStream(stream.name, definition, 0, stream.series), room)
            mark = packed.mark ^ _mark_of(stream.name, definition, 0)
            has_tags = any(map(is_tagged, shared.summaries)) or not any(
                map(is_tagged, stream.series)
            )
            copy = _Copy(source, shared, mark, packed.size_bytes, has_tags)
        self._copies[key] = copy
        if len(self._copies) > _KEPT_COPIES:
            del self._copies[next(iter(self._copies))]
        return copy


def _source_of(stream: QueriedStream) -> int:
    series = stream.series
    return hash((stream.definition, series.labels, series.count, series.kernels.means.tobytes()))


def _gloss(subject: Subject, copy: _Copy) -> Gloss:
    """Of the absent gateways, only the overdue count: the copy's age tells of the others."""
    texts = *subject.caveats, *(subject.absences(None) if subject.absences else ())
    warnings = tuple(text[: limits.MAX_WARNING_CHARS] for text in texts)
    return Gloss(subject.provenance, subject.span, warnings, copy.has_tags)


@lru_cache(4 * limits.MAX_STREAMS)
def _mark_of(name: str, definition: Definition, revision: int) -> int:
    return mark_of(msgspec.msgpack.encode([name, definition, revision]))
