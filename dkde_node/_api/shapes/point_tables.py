"""The parameters of a query whose points may come as a table, which is read as samples are."""

from typing import get_type_hints

import msgspec

from dkde_node._api.shapes.operations import SamplesParameters

# Of `SamplesParameters`, those that mean something for points.
READING = (
    *("columns", "missing", "format", "delimiter", "decimal", "thousands"),
    *("header", "skip_rows", "encoding", "keep_totals", "sheet", "names"),
)


def with_reading(parameters: type[msgspec.Struct]) -> type[msgspec.Struct]:
    types, defaults = get_type_hints(SamplesParameters, include_extras=True), SamplesParameters()
    fields = [(name, types[name], getattr(defaults, name)) for name in READING]
    return msgspec.defstruct(parameters.__name__, fields, bases=(parameters,), kw_only=True)


def reading_of(parameters: msgspec.Struct) -> SamplesParameters:
    return SamplesParameters(**{name: getattr(parameters, name) for name in READING})
