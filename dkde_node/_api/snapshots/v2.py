"""Snapshot format 2: format 1 with tags. Only a stream that format 1 cannot define needs it."""

from typing import Annotated

from msgspec import Meta, field, structs

from dkde_node._api.answers.subject import QueriedStream, Span, Subject
from dkde_node._api.snapshots import v1
from dkde_node._errors import InputError
from dkde_node._model import definition_v2
from dkde_node._model.names import Name, check_stream_name, check_tag_names
from dkde_node._model.provenance import Provenance
from dkde_node._model.series import key_of, label_of, tags_of

FORMAT = 2


class SnapshotSeries(v1.SnapshotPart, frozen=True, omit_defaults=True):
    tags: dict[Name, Name] = field(default_factory=dict)


class SnapshotAnswer(v1.SnapshotAnswer, frozen=True, kw_only=True):
    """It reads format 1 too. Only format 2 has `start` and `end`, if the stream has history."""

    definition: definition_v2.DefinitionV2
    parts: Annotated[list[SnapshotSeries], Meta(max_length=25_000)]  # type: ignore[assignment]
    start: float | None = None
    end: float | None = None


def from_model(subject: Subject) -> SnapshotAnswer:
    stream = subject.stream
    parts = [
        SnapshotSeries(**structs.asdict(v1.part_of(label_of(key), summary)), tags={**tags_of(key)})
        for key, summary in stream.series.items()
    ]
    start, end = subject.span or (None, None)
    return SnapshotAnswer(
        **subject.provenance.fields(),
        count=stream.series.count,
        snapshot_format=FORMAT,
        name=stream.name,
        definition=definition_v2.from_model(stream.definition),
        parts=parts,
        warnings=list(dict.fromkeys([*subject.caveats, *subject.warnings()])),
        start=start,
        end=end,
    )


def to_model(saved: SnapshotAnswer) -> Subject:
    definition = definition_v2.to_model(saved.definition)
    series = {}
    for part in saved.parts:
        check_tag_names("a part's `tags`", part.tags)
        series[key_of(part.label, part.tags.items())] = v1.summary_of(part, definition.columns)
    if not series or len(series) < len(saved.parts):
        raise InputError("`parts` must hold one part or more, each under a label of its own")
    stream = QueriedStream(check_stream_name(saved.name), definition, series)
    span = None if saved.start is None or saved.end is None else Span(saved.start, saved.end)
    return Subject(stream, Provenance.of(saved), saved.warnings.copy, span=span)
