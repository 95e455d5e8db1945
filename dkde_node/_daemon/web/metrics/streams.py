"""The streams' lines, kept between scrapes for as long as they hold. For one thread at a time."""

from weakref import WeakKeyDictionary, ref

from dkde_node._api.answers.subject import QueriedStream, Subject, Subjects
from dkde_node._daemon.web.metrics import lines
from dkde_node._daemon.web.metrics.lines import Samples, Wanted


def is_of_a_round(subject: Subject) -> bool:
    """A stream that is in no finished round has no figure for the cluster."""
    return subject.provenance.scope == "cluster" and subject.provenance.round is not None


class StreamSamples:
    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._kept: WeakKeyDictionary[QueriedStream, tuple[ref[QueriedStream] | None, Samples]]
        self._kept = WeakKeyDictionary()

    def of(self, subjects: Subjects) -> Samples:
        local, asked = subjects("local").stream, subjects("cluster")
        cluster = asked.stream if is_of_a_round(asked) else None
        kept, source = self._kept.get(local), ref(cluster) if cluster else None
        if kept is None or kept[0] != source:
            kept = self._kept[local] = source, lines.of_present(cluster, local, self._wanted)
        return kept[1]
