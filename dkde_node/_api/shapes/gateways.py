"""The REST shapes about gateways."""

from typing import Annotated

import msgspec
from msgspec import Meta

from dkde_node._model.names import Name


class Calls(msgspec.Struct):
    """How a gateway stands with its cluster."""

    interval_s: float
    called_at: Annotated[float | None, Meta(description="The Unix time of its last whole call.")]
    next_in_s: float
    waiting_rows: Annotated[float, Meta(description="The weight that no hub has stored yet.")]


class Synced(msgspec.Struct):
    """A call that a hub has taken."""

    hub: str
    delivered: Annotated[float, Meta(description="The weight of the rows that were waiting.")]
    sent_bytes: int
    received_bytes: int


class Gateway(msgspec.Struct):
    name: str
    id: str
    called_at: Annotated[float, Meta(description="The Unix time of its last call, to any hub.")]
    age_s: float
    interval_s: float
    overdue: Annotated[bool, Meta(description="Whether it has missed two calls.")]
    clock_ahead_s: Annotated[float, Meta(description="Of the cluster's, at that call.")]


class Gateways(msgspec.Struct):
    """The longest silent first."""

    gateways: list[Gateway]


class Retire(msgspec.Struct, forbid_unknown_fields=True):
    gateway: Annotated[Name, Meta(description="Its id, or a name that no other has.")]
