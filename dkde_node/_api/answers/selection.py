"""The rows that a query is about: those of its scope, its tags and its span of time."""

from collections.abc import Iterable, Mapping, Sequence

from dkde_node import _limits as limits
from dkde_node._api.answers.coarseness import with_coarseness_noted
from dkde_node._api.answers.sites import with_pooling_noted
from dkde_node._api.answers.subject import Subject, Subjects, Where
from dkde_node._api.shapes.parameters import Selecting
from dkde_node._errors import InputError, LimitError
from dkde_node._model.series import OTHER, is_overflow, tags_of


def selected(subjects: Subjects, parameters: Selecting) -> Subject:
    subject = subjects(parameters.scope)
    if parameters.last is None and not (parameters.ago or parameters.where):
        return subject
    return narrowed(subject, parameters.where, parameters.last, parameters.ago)


def narrowed(
    subject: Subject, given: Mapping[str, Sequence[str]], last: float | None, ago: float
) -> Subject:
    check_tags(subject, given, "where")
    if sum(map(len, given.values())) > limits.MAX_WHERE_VALUES:
        raise LimitError(f"`where` takes at most {limits.MAX_WHERE_VALUES:,} values; give fewer")
    where = where_of(given)
    if last is not None or ago:
        subject = in_span(subject, last, ago)
    if where and subject.past is not None and subject.span is not None:
        whole, stream = subject.past.keys(subject.span), subject.past.stream(subject.span, where)
    elif where:
        whole, stream = subject.stream.series.labels, subject.stream.where(where)
    else:
        return subject
    return with_overflow_noted(subject._replace(stream=stream), whole)


def where_of(given: Mapping[str, Sequence[str]]) -> Where:
    return tuple(sorted((name, frozenset(values)) for name, values in given.items()))


def in_span(subject: Subject, last: float | None, ago: float) -> Subject:
    subject = subject.timed()._replace(reports=subject.reports) if subject.timed else subject
    if subject.past is None:
        stream = subject.stream
        if subject.provenance.scope == "baseline" or stream.definition.keeps_history:
            cause = "a baseline or a snapshot holds no times, nor does a gateway's estimate"
        elif stream.definition.history_s:
            cause = f"stream {stream.name!r} keeps no history while it has a min_kernel_weight"
        else:
            cause = f"stream {stream.name!r} has no history; define it with `history_s`"
        raise InputError(f"`last`, `ago` and `step` cannot be used here: {cause}")
    span = subject.past.span(last, ago)
    subject = subject._replace(stream=subject.past.stream(span, ()), span=span)
    return with_coarseness_noted(subject, span.start)


def check_tags(subject: Subject, names: Iterable[str], what: str) -> None:
    defined = subject.stream.definition.tags
    for name in names:
        if not subject.has_tags:
            raise InputError(
                f"`{what}` cannot be used here: stream {subject.stream.name!r} has too many series "
                "for a gateway to take them apart; ask a node of the cluster"
            )
        if name not in defined and not any(name in tags_of(key) for key in subject.stream.series):
            known = f"its tags are {', '.join(map(repr, defined))}" if defined else "it has none"
            raise InputError(
                f"`{what}` names the tag {name[:80]!r}, which stream {subject.stream.name!r} "
                f"does not have; {known}"
            )


def with_overflow_noted(subject: Subject, keys: Iterable[str | None]) -> Subject:
    subject = with_pooling_noted(subject, keys)
    if not any(map(is_overflow, keys)):
        return subject
    caveat = (
        f"some rows of {subject.stream.name!r} count under the tags {OTHER!r}, as those do that "
        "are past the limit of series, so another tag value may lack rows"
    )
    return subject._replace(caveats=tuple(dict.fromkeys([*subject.caveats, caveat])))
