"""The answer to `audit`: all that a peer can get of a node's rows, and what it cannot."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from dkde_node._api.snapshots.v2 import SnapshotSeries
from dkde_node._model.definition import Definition
from dkde_node._model.oddity import Report

Reason = Literal["waiting", "earlier", "min_kernel_weight"]


class Sent(Struct):
    """One stream's rows, as a peer decodes them."""

    name: str
    definition: Definition
    count: float
    series: Annotated[
        list[SnapshotSeries] | None, Meta(description="null past the limit of one audit.")
    ]
    start: Annotated[float | None, Meta(description="Of a time slice, in Unix seconds.")] = None
    end: float | None = None


class HeldBack(Struct):
    name: str
    reason: Annotated[
        Reason,
        Meta(
            description="`earlier` rows were taken without this --min-rows, or under a lower one."
        ),
    ]
    count: float
    label: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    gaps: Annotated[list[str], Meta(description="The columns that these rows lack.")] = field(
        default_factory=list
    )


class Audit(Struct):
    min_rows: int | None
    streams: Annotated[list[Sent], Meta(description="What this node brings to a round.")]
    batches: Annotated[
        list[Sent], Meta(description="Its own time slices on their way into the history.")
    ]
    history: Annotated[
        list[Sent], Meta(description="Its copy of the history, which holds other nodes' rows too.")
    ]
    reports: Annotated[list[Report], Meta(description="Of how its own rows are odd.")]
    held_back: list[HeldBack]
    warnings: list[str]
