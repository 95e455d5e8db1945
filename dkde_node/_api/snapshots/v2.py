"""Snapshot format 2: format 1 with tags, margins and later keys of a definition.

One that has no more than margins and a span keeps the number 1, since release 0.1.0 skips those.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from msgspec import Meta, field, structs

from dkde_node._api.answers.subject import QueriedStream, Span, Subject
from dkde_node._api.snapshots import v1
from dkde_node._density.kernels.summary import TALLY, Summary
from dkde_node._errors import InputError
from dkde_node._model import definition_v2
from dkde_node._model.definition import Column
from dkde_node._model.names import Name, check_stream_name, check_tag_names
from dkde_node._model.provenance import Provenance
from dkde_node._model.series import SeriesKey, key_of, label_of, tags_of

FORMAT = 2


class SnapshotSeries(v1.SnapshotPart, frozen=True, omit_defaults=True):
    tags: dict[Name, Name] = field(default_factory=dict)
    margins: Annotated[
        list[v1.SnapshotPart | None],
        Meta(description="Of each column, and then of the rows with gaps.", max_length=17),
    ] = field(default_factory=list)


class SnapshotAnswer(v1.SnapshotAnswer, frozen=True, kw_only=True):
    """It reads format 1 too. `start` and `end` are there if the stream has history."""

    definition: definition_v2.DefinitionV2
    parts: Annotated[list[SnapshotSeries], Meta(max_length=25_000)]  # type: ignore[assignment]
    start: float | None = None
    end: float | None = None


def from_model(subject: Subject) -> SnapshotAnswer:
    stream = subject.stream
    parts = series_of(stream.series)
    is_plain = structs.replace(stream.definition, history_s=None) == stream.definition.plain()
    is_plain &= not any(part.tags or (part.margins and part.margins[-1]) for part in parts)
    start, end = subject.span or (None, None)
    return SnapshotAnswer(
        **subject.provenance.fields(),
        count=stream.series.count,
        snapshot_format=v1.FORMAT if is_plain else FORMAT,
        name=stream.name,
        definition=definition_v2.from_model(
            stream.definition.plain() if is_plain else stream.definition
        ),
        parts=parts,
        warnings=list(dict.fromkeys([*subject.notes, *subject.warnings()])),
        start=start,
        end=end,
    )


def to_model(saved: SnapshotAnswer) -> Subject:
    definition = definition_v2.to_model(saved.definition)
    series = {}
    for part in saved.parts:
        check_tag_names("a part's `tags`", part.tags)
        series[key_of(part.label, part.tags.items())] = _summary(part, definition.columns)
    if not series or len(series) < len(saved.parts):
        raise InputError("`parts` must hold one part or more, each under a label of its own")
    stream = QueriedStream(check_stream_name(saved.name), definition, series)
    span = None if saved.start is None or saved.end is None else Span(saved.start, saved.end)
    return Subject(stream, Provenance.of(saved), saved.warnings.copy, span=span)


def series_of(summaries: Mapping[SeriesKey, Summary]) -> list[SnapshotSeries]:
    return [_part(key, summary) for key, summary in summaries.items()]


def _part(key: SeriesKey, summary: Summary) -> SnapshotSeries:
    margins = [None if own is None else v1.part_of(None, own) for own in summary.margins]
    joint = structs.asdict(v1.part_of(label_of(key), summary))
    return SnapshotSeries(**joint, tags={**tags_of(key)}, margins=margins)


def _summary(part: SnapshotSeries, columns: tuple[Column, ...]) -> Summary:
    joint = v1.summary_of(part, columns)
    if not part.margins:
        return joint
    if len(columns) == 1 or len(part.margins) != len(columns) + 1:
        raise InputError("a part's `margins` must be one for each of several columns, and one more")
    pairs = zip(part.margins, [*columns, TALLY], strict=True)
    margins = (None if own is None else v1.summary_of(own, (column,)) for own, column in pairs)
    return replace(joint, margins=tuple(margins))
