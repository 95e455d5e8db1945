"""A definition as version 2 of the wire, of storage and of snapshots spells it."""

from functools import lru_cache
from typing import Literal

import msgspec

from dkde_node import _limits as limits
from dkde_node._model.definition import Definition
from dkde_node._model.definition_v1 import DefinitionV1

_Rule = Literal["auto", "adaptive", "scott", "silverman"]


class DefinitionV2(DefinitionV1, frozen=True, forbid_unknown_fields=False):
    """A later release may add keys to it, but not to a column, whose meaning they would change."""

    bandwidth: _Rule | float | tuple[float, ...] = "auto"  # type: ignore[assignment]
    tags: tuple[str, ...] = ()
    history_s: float | None = None
    missing: str = "reject"
    coarse_until: float | None = None
    site_min_rows: int | None = None


@lru_cache(limits.MAX_STREAMS)
def from_model(definition: Definition) -> DefinitionV2:
    return msgspec.convert(definition, DefinitionV2, from_attributes=True)


@lru_cache(limits.MAX_STREAMS)
def to_model(definition: DefinitionV2) -> Definition:
    """Raises `msgspec.ValidationError`."""
    return msgspec.convert(definition, Definition, from_attributes=True)
