"""Where an answer's data came from, and how far it can be trusted."""

from __future__ import annotations

import math
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from dkde_node._errors import InputError

Scope = Literal["cluster", "live", "local", "baseline"]


class Provenance(msgspec.Struct, frozen=True):
    """The fields that every answer starts with."""

    scope: Annotated[Scope, Meta(description="The scope that was used.")]
    round: Annotated[int | None, Meta(description="Opaque; null for this node's own data.")]
    age_s: Annotated[float | None, Meta(description="Seconds since that round finished.")]
    converged: bool
    imbalance: Annotated[float, Meta(description="How unevenly the round mixed: 0 to 1.")]
    nodes: Annotated[int, Meta(description="An estimate of the nodes that contributed.")]

    def __post_init__(self) -> None:
        if not (0 <= (self.age_s or 0) < math.inf and 0 <= self.imbalance <= 1 and self.nodes >= 0):
            raise InputError("`age_s` and `nodes` cannot be negative, and `imbalance` is 0 to 1")

    @staticmethod
    def of(record: object) -> Provenance:
        """From any record that has these fields."""
        return Provenance(*(getattr(record, field) for field in Provenance.__struct_fields__))

    def fields(self) -> dict[str, Any]:
        """To make an answer or a record with."""
        return msgspec.structs.asdict(self)
