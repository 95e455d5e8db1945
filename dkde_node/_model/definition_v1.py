"""A definition as version 1 of the wire, of storage and of snapshots spells it. It never changes.

Only the shape is checked here. The values are checked by the model's own constructors.
"""

from functools import lru_cache
from typing import Literal

import msgspec

from dkde_node._model.definition import Definition

_REMEMBERED = 256  # every exchange repeats the same few definitions


class ColumnV1(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    scale: Literal["linear", "log"] = "linear"
    lower: float | None = None
    upper: float | None = None
    period: float | None = None


class DefinitionV1(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    columns: tuple[ColumnV1, ...]
    bandwidth: Literal["auto", "scott", "silverman"] | float | tuple[float, ...] = "auto"
    window_s: float | None = None
    min_kernel_weight: float | None = None

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]


@lru_cache(_REMEMBERED)
def from_model(definition: Definition) -> DefinitionV1:
    return msgspec.convert(definition.plain(), DefinitionV1, from_attributes=True)


@lru_cache(_REMEMBERED)
def to_model(definition: DefinitionV1) -> Definition:
    """Raises `msgspec.ValidationError`."""
    return msgspec.convert(definition, Definition, from_attributes=True)
