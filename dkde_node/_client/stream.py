"""One stream on one node."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from numpy.typing import ArrayLike

from dkde_node._api.shapes import operations as shapes
from dkde_node._api.shapes.queries import DriftAnswer, OddNodesAnswer
from dkde_node._api.snapshots.v2 import SnapshotAnswer
from dkde_node._client import frames
from dkde_node._client.calls import Seconds, Steps, ask, seconds_of
from dkde_node._client.connection import AwaitingRemote, BlockingRemote, Connection
from dkde_node._client.operation import operation
from dkde_node._client.queries import Options, Queries, RowOptions
from dkde_node._client.samples import OutgoingRows
from dkde_node._client.snapshot import Snapshot
from dkde_node._client.tagging import Tags, Times
from dkde_node._model.definition import BandwidthRule, Column, Missing
from dkde_node._model.names import check_stream_name
from dkde_node._model.provenance import Scope


class _Stream(Queries):
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self.name = check_stream_name(name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} at {self._connection.url}>"

    @operation
    def define(
        self,
        columns: str | Sequence[str | Column | Mapping[str, Any]],
        *,
        bandwidth: BandwidthRule | ArrayLike = "auto",
        window_s: Seconds | None = None,
        min_kernel_weight: float | None = None,
        tags: str | Sequence[str] = (),
        history_s: Seconds | None = None,
        missing: Missing = "reject",
    ) -> Steps[shapes.StreamInfo]:
        """Create the stream, or set its whole definition anew. It spreads to the other nodes.

        A stream keeps the tags and the history that it has, even if they are left out here.
        With `missing="keep"`, a row with gaps counts in the columns that it has.
        """
        listed = [columns] if isinstance(columns, str) else columns
        definition: dict[str, object] = {
            "columns": [{"name": one} if isinstance(one, str) else one for one in listed],
            "bandwidth": bandwidth,
            "window_s": None if window_s is None else seconds_of(window_s),
            "min_kernel_weight": min_kernel_weight,
        }
        # A node of release 0.1.0 refuses these fields, even empty.
        if len(tags):
            definition["tags"] = [tags] if isinstance(tags, str) else list(tags)
        if history_s is not None:
            definition["history_s"] = seconds_of(history_s)
        if missing != "reject":
            definition["missing"] = missing
        return (yield from ask("define", shapes.StreamInfo, self.name, body=definition))

    @operation
    def push(
        self,
        samples: frames.Data,
        *,
        columns: str | Sequence[str] | None = None,
        weights: ArrayLike | str | None = None,
        labels: ArrayLike | Sequence[object] | str | None = None,
        tags: Tags | None = None,
        times: Times | None = None,
        counts: ArrayLike | str | None = None,
        replace: bool = False,
        idempotency_key: str | None = None,
    ) -> Steps[shapes.Receipt]:
        """Add rows to this node's data. A bad row is rejected, and counted in the receipt.

        `columns` names an array's columns, or chooses a frame's; by default a frame gives the
        stream's own. `weights` and `labels` hold a value for each row, or name a frame's column.
        So does `counts`, which says how many rows each stands for.
        `tags` names a frame's columns, or maps each tag to a value for each row or one for all.
        `times` names a column, or is a time for each row or one for all: Unix seconds, RFC 3339,
        a datetime with its zone, or a datetime64, which counts as UTC.
        Retries never count a row twice; with `idempotency_key`, nor does a repeat of this call.
        """
        if columns is not None:
            columns = [columns] if isinstance(columns, str) else list(columns)
        known = None
        if columns is None and frames.named_columns(samples) is not None:
            known = yield from self._listing()
        rows = OutgoingRows.of(samples, columns, weights, labels, tags, times, counts, known)
        return (yield from rows.send(self.name, replace, idempotency_key))

    @operation
    def delete(self, *, everywhere: bool = False) -> Steps[shapes.Deleted]:
        """Drop this node's data and baseline. Other nodes keep theirs, and the shared history.

        With `everywhere`, a stream that has history goes from every node, and its history too.
        """
        fields = {"everywhere": True} if everywhere else {}
        return (yield from ask("delete", shapes.Deleted, self.name, fields))

    @operation
    def freeze_baseline(self) -> Steps[shapes.Frozen]:
        """Keep the current estimate on this node, as `scope="baseline"`."""
        return (yield from ask("freeze", shapes.Frozen, self.name))

    @operation
    def drop_baseline(self) -> Steps[shapes.Status]:
        """Forget the frozen estimate."""
        return (yield from ask("thaw", shapes.Status, self.name))

    @operation
    def drift(
        self,
        against: Literal["cluster", "baseline", "past"] = "cluster",
        **options: Unpack[Options],
    ) -> Steps[DriftAnswer]:
        """This node's data against the cluster's, or the estimate against the baseline.

        "past" compares the present with the span of the same length that ended `ago`.
        """
        return (yield from ask("drift", DriftAnswer, self.name, {"against": against, **options}))

    @operation
    def odd_nodes(
        self, *, label: str | float | None = None, **rows: Unpack[RowOptions]
    ) -> Steps[OddNodesAnswer]:
        """Its `odd_nodes` are those whose rows differ from the others', the oddest first."""
        return (yield from ask("odd_nodes", OddNodesAnswer, self.name, {"label": label, **rows}))

    @operation
    def snapshot(self, *, scope: Scope = "cluster", **rows: Unpack[RowOptions]) -> Steps[Snapshot]:
        """A copy that answers the same queries with no node, and can be saved.

        It keeps the rows' tags but not their times, so choose its span here.
        """
        fields = {"scope": scope, **rows}
        return Snapshot((yield from ask("snapshot", SnapshotAnswer, self.name, fields)))

    def _listing(self) -> Steps[shapes.StreamInfo | None]:
        listing = yield from ask("streams", shapes.StreamList)
        return next((stream for stream in listing.streams if stream.name == self.name), None)

    def _column_names(self) -> Steps[list[str]]:
        """The list costs the node less than a summary, which is left to word the refusal."""
        if known := (yield from self._listing()):
            return [column.name for column in known.columns]
        return (yield from super()._column_names())


class Stream(_Stream, BlockingRemote):
    """A stream on a node, from `Client.stream`."""


class AsyncStream(_Stream, AwaitingRemote):
    """A `Stream` whose methods are awaited, from `AsyncClient.stream`."""
