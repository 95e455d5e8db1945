"""The answer to `snapshot`: a stream's whole estimate, which is also what a saved file holds."""

from dkde_node._api.answers.selection import selected
from dkde_node._api.answers.subject import Subjects
from dkde_node._api.shapes.parameters import Selecting
from dkde_node._api.snapshots import v1, v2
from dkde_node._errors import NoDataError


def snapshot(subjects: Subjects, parameters: Selecting, _: None) -> v1.SnapshotAnswer:
    """In the oldest format that holds it, so that every release can read as many as possible."""
    subject = selected(subjects, parameters)
    if not subject.stream.series:
        raise NoDataError(
            f"stream {subject.stream.name!r} has no data in this scope; push samples first"
        )
    definition = subject.stream.definition
    is_newer = definition.tags or definition.bandwidth == "adaptive"
    return v2.from_model(subject) if is_newer else v1.from_model(subject)
