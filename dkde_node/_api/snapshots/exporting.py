"""The answer to `snapshot`: a stream's whole estimate, which is also what a saved file holds."""

from typing import Annotated

from msgspec import Meta, Struct

from dkde_node._api.answers.subject import Subjects
from dkde_node._api.snapshots import v1
from dkde_node._errors import NoDataError
from dkde_node._model.provenance import Scope


class SnapshotParameters(Struct, frozen=True):
    scope: Annotated[Scope, Meta(description="cluster, live, local or baseline.")] = "cluster"


def snapshot(subjects: Subjects, parameters: SnapshotParameters, _: None) -> v1.SnapshotAnswer:
    subject = subjects(parameters.scope)
    if not subject.stream.summaries:
        raise NoDataError(
            f"stream {subject.stream.name!r} has no data in this scope; push samples first"
        )
    return v1.from_model(subject)
