"""The warning that an answer rests on rows that were made from wide buckets."""

from dkde_node._api.answers.subject import Subject

_CAVEAT = (
    "some rows were spread over a histogram's coarse buckets, so a quantile may be off by a "
    "bucket's width; have OpenTelemetry send exponential histograms, or spans"
)


def with_coarseness_noted(subject: Subject, start: float) -> Subject:
    """For an answer that holds the rows from this Unix time on."""
    if subject.coarse_until is None:
        return subject
    others = tuple(caveat for caveat in subject.caveats if caveat != _CAVEAT)
    return subject._replace(caveats=(*others, _CAVEAT) if start < subject.coarse_until else others)
