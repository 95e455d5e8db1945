"""The REST shapes that operate a node and feed it. Queries have their own."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from dkde_node import _limits as limits
from dkde_node._api.shapes.gateways import Calls
from dkde_node._api.shapes.rows import Rows
from dkde_node._model.definition import BandwidthRule, Column, Missing
from dkde_node._model.names import Name
from dkde_node._model.provenance import Provenance

NodeId = Annotated[str, Meta(description="Sixteen hexadecimal digits; kept in the data directory.")]
Word = str | bool | int | float | None
_Mark = Annotated[str, Meta(extra_json_schema={"enum": [".", ","]})]  # `ReadOptions` checks it


class Problem(msgspec.Struct):
    """An error, as RFC 9457 has it."""

    title: str
    status: int
    detail: Annotated[str, Meta(description="The cause and, if there is one, the remedy.")]
    type: str = "about:blank"


class Status(msgspec.Struct):
    status: Literal["ok", "ready", "leaving"]


class RoundProgress(msgspec.Struct):
    """The running round mixes for `length_s`; the next one starts after `period_s`."""

    age_s: float
    length_s: float
    period_s: float


class EstimateInfo(msgspec.Struct):
    """The last finished round."""

    round: int
    age_s: float
    converged: bool
    imbalance: float
    nodes: int


class NodeInfo(msgspec.Struct):
    id: NodeId
    address: Annotated[str, Meta(description="What peers dial.")]
    cluster: str
    version: str
    round: Annotated[int, Meta(description="The running round.")]
    backend: Literal["native", "numpy"]
    warnings: list[str]
    durable: Annotated[bool, Meta(description="Whether the node has a data directory.")]
    uptime_s: float
    message_kernels: int
    stored_kernels: int
    progress: RoundProgress
    estimate: EstimateInfo | None
    mixing: Annotated[
        Literal["gossip", "gather"], Meta(description="How the cluster mixes data that changes.")
    ] = "gossip"
    dials_out: Annotated[bool, Meta(description="Whether peers cannot call this node.")] = False
    name: Annotated[str, Meta(description="What people call this node.")] = ""
    gateways: Annotated[int, Meta(description="How many call its cluster.")] = 0
    calls: Annotated[Calls | None, Meta(description="Null unless it is a gateway.")] = None


class Peer(msgspec.Struct):
    id: NodeId
    address: str
    age: Annotated[float, Meta(description="Seconds since any node heard from this peer.")]
    dials_out: Annotated[bool, Meta(description="Whether it only calls, as behind NAT.")] = False


class Peers(msgspec.Struct):
    """This node's view: in a large cluster, a changing sample of the nodes."""

    peers: list[Peer]


class Join(msgspec.Struct, forbid_unknown_fields=True):
    address: Annotated[str, Meta(max_length=limits.MAX_ADDRESS_CHARS, examples=["127.0.0.1:7421"])]


class Joined(msgspec.Struct):
    address: str
    joined: Annotated[bool, Meta(description="If false, the node goes on trying for a while.")]
    detail: str


class StreamInfo(msgspec.Struct):
    """A stream's definition, and how much data it holds."""

    name: str
    columns: tuple[Column, ...]
    bandwidth: BandwidthRule | float | tuple[float, ...]
    window_s: float | None
    min_kernel_weight: float | None
    held: Annotated[bool, Meta(description="Whether this node defines it, or only hears of it.")]
    count: Annotated[float, Meta(description="In the estimate, or else on this node.")]
    local_count: float
    classes: list[str]
    has_baseline: bool
    tags: tuple[str, ...] = ()
    history_s: float | None = None
    missing: Missing = "reject"


class StreamList(msgspec.Struct):
    streams: list[StreamInfo]


class DeleteParameters(msgspec.Struct, frozen=True):
    everywhere: Annotated[
        bool, Meta(description="Delete a stream with history on every node, and its history too.")
    ] = False


class Deleted(msgspec.Struct):
    name: str
    dropped: Annotated[float, Meta(description="The sample weight that this node held.")]


class Frozen(Provenance, frozen=True):
    """The baseline that was taken."""

    count: float


class Samples(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    samples: Rows
    columns: Annotated[list[Name], Meta(min_length=1, max_length=limits.MAX_COLUMNS)] | None = None
    weights: list[float | None] | None = None
    labels: list[Word] | None = None
    tags: Annotated[
        dict[str, list[Word] | Word] | None, Meta(description="One value a row, or one for all.")
    ] = None
    times: Annotated[
        list[float | str | None] | float | str | None,
        Meta(description="Unix seconds or RFC 3339: one a row, or one for all. By default, now."),
    ] = None
    counts: Annotated[
        list[float | None] | None,
        Meta(description="How many rows each stands for. A weight only makes one row matter more."),
    ] = None


class SamplesParameters(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """All but `replace` say how to read a table in the body, as the options of `dkde push` do."""

    replace: Annotated[
        bool, Meta(description="Drop this node's data first, provided that a row is accepted.")
    ] = False
    columns: Annotated[str | None, Meta(description="Such as a,b or, by number, 2,3.")] = None
    label: Annotated[str | None, Meta(description="The column of each row's class.")] = None
    weight: Annotated[str | None, Meta(description="The column of each row's weight.")] = None
    count: Annotated[
        str | None, Meta(description="The column that says how many rows each stands for.")
    ] = None
    missing: Annotated[list[str], Meta(description="Further spellings of a missing value.")] = (
        msgspec.field(default_factory=list)
    )
    format: Annotated[
        str | None,
        Meta(
            description="csv, ndjson, json (one array), mqtt, parquet or xlsx. With it, the body "
            "is a table whatever its type."
        ),
    ] = None
    sheet: Annotated[str | None, Meta(description="A workbook's sheet, by name or number.")] = None
    names: Annotated[
        str | None, Meta(description="Names for all the columns, in place of a header.")
    ] = None
    delimiter: Annotated[str | None, Meta(description="One character, tab or space.")] = None
    decimal: Annotated[_Mark | None, Meta(description="A point or a comma.")] = None
    thousands: Annotated[_Mark | None, Meta(description="A comma or a point.")] = None
    header: bool | None = None
    skip_rows: Annotated[int, Meta(description="Lines to pass over at the top.")] = 0
    encoding: Annotated[
        str | None, Meta(description="Such as cp1252. It overrides the `charset` of Content-Type.")
    ] = None
    keep_totals: bool = False
    literal_labels: bool = False
    tags: Annotated[str | None, Meta(description="The columns that hold tags, such as a,b.")] = None
    tag: Annotated[list[str], Meta(description="NAME=VALUE: a tag of all rows. Repeatable.")] = (
        msgspec.field(default_factory=list)
    )
    time: Annotated[
        str | None, Meta(description="The column of each row's time, or those of its parts.")
    ] = None
    time_format: Annotated[
        str | None, Meta(description="s, ms, us, ns, excel, or a pattern such as %d.%m.%Y %H:%M.")
    ] = None
    timezone: Annotated[
        str | None, Meta(description="Of times without one: UTC, +01:00 or Europe/Berlin.")
    ] = None


class Receipt(msgspec.Struct, omit_defaults=True, frozen=True):
    accepted: int
    rejected: int
    reasons: Annotated[dict[str, int], Meta(description="Rejected rows, by their first fault.")]
    durable: Annotated[bool, Meta(description="Whether the rows are committed to disk.")]
    notes: Annotated[tuple[str, ...], Meta(description="How the body was read and kept.")] = ()
