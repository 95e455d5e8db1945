"""The answer to `snapshot`: a stream's whole estimate, which is also what a saved file holds."""

from dkde_node._api.answers.selection import selected
from dkde_node._api.answers.subject import Subjects
from dkde_node._api.shapes.parameters import Selecting
from dkde_node._api.snapshots import v2
from dkde_node._errors import NoDataError


def snapshot(subjects: Subjects, parameters: Selecting, _: None) -> v2.SnapshotAnswer:
    subject = selected(subjects, parameters)
    if not subject.stream.series:
        raise NoDataError(
            f"stream {subject.stream.name!r} has no data in this scope; push samples first"
        )
    return v2.from_model(subject)
