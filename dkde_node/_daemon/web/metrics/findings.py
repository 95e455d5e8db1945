"""What a scrape says about the streams' answers: which can be trusted, and which nodes are odd."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric

from dkde_node._api.answers.odd_nodes import named_in
from dkde_node._api.answers.subject import Subject
from dkde_node._daemon.web.metrics.labels import RESERVED, label_names
from dkde_node._daemon.web.metrics.streams import is_of_a_round


def of_answers(subjects: Sequence[Subject]) -> Iterator[Metric]:
    text = "The warnings that come with the cluster's figures of a stream with history."
    caveats = GaugeMetricFamily("dkde_stream_caveats", text, labels=["stream"])
    for subject in subjects:
        if subject.past and is_of_a_round(subject):
            caveats.add_metric([subject.stream.name], len(subject.caveats))
    yield caveats
    yield from _of_odd_nodes(subjects)


def _of_odd_nodes(subjects: Sequence[Subject]) -> Iterator[Metric]:
    named = GaugeMetricFamily("dkde_odd_node", "1 for a node whose rows are unlike the others'.")
    distances = GaugeMetricFamily("dkde_odd_node_distance", "How unlike they are: 0 to 1.")
    for subject in subjects:
        for node in named_in(subject.reports(None)) if subject.reports else ():
            own = {"stream": subject.stream.name, "name": node.name, "id": node.id}
            own |= {"column": node.column, "label": node.label or ""}
            names = label_names([*subject.stream.definition.tags, *node.tags], {*RESERVED, *own})
            own |= {names[tag]: value for tag, value in node.tags.items()}
            named.add_sample(named.name, own, 1)
            distances.add_sample(distances.name, own, node.distance)
    yield from (named, distances)
