"""The parameters and bodies of the queries: one definition for validation and OpenAPI."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from dkde_node import _limits as limits
from dkde_node._api.shapes.queries import MaybeNumbers
from dkde_node._api.shapes.rows import Rows
from dkde_node._errors import InputError
from dkde_node._model.definition import BandwidthRule, Value, Widths
from dkde_node._model.names import Name
from dkde_node._model.provenance import Scope

Points = Annotated[
    Rows,
    Meta(
        description=f"Up to {limits.MAX_POINTS:,} rows with one value for each column that is not "
        "given, or a flat list for one column. A bad row gets null, and so does one with a gap "
        'unless the stream has "missing": "keep".'
    ),
]
Smooth = Annotated[
    bool, Meta(description="Put the bandwidth in: describe the density, not the data.")
]
Confidence = Annotated[
    Annotated[float, Meta(gt=0, lt=1)] | None,
    Meta(description="A confidence between 0 and 1, such as 0.95: adds `lower` and `upper`."),
]
Explain = Annotated[
    bool, Meta(description="Say which column makes each point unusual: `culprits`, `by_column`.")
]
Priors = Annotated[
    Literal["counts", "equal"], Meta(description="Weigh classes by their counts, or equally.")
]

_LONGEST_S = 10 * limits.MAX_WINDOW_S
_Seconds = Annotated[float, Meta(ge=0.001, le=_LONGEST_S)]


class RowParameters(Struct, frozen=True, kw_only=True):
    where: Annotated[
        dict[str, list[str]],
        Meta(
            description="Written where.TAG=VALUE: only those rows. Repeat it for any of several "
            "values. An empty value picks the rows that lack the tag."
        ),
    ] = field(default_factory=dict)
    last: Annotated[
        _Seconds | None,
        Meta(description="Seconds of history to answer for. The default is the stream's window."),
    ] = None
    ago: Annotated[
        float, Meta(ge=0, le=_LONGEST_S, description="Seconds since the end of that span.")
    ] = 0.0


class Selecting(RowParameters, frozen=True, kw_only=True):
    scope: Annotated[
        Scope,
        Meta(
            description="cluster (the estimate), live (the running round), "
            "local (this node's own data) or baseline."
        ),
    ] = "cluster"


class BaseParameters(Selecting, frozen=True, kw_only=True):
    bandwidth: Annotated[
        BandwidthRule | Widths | None,
        Meta(
            description="auto, adaptive, scott, silverman, or one positive standard deviation per "
            "column, in its units (natural-log units on a log column). The default is the stream's."
        ),
    ] = None
    kernels: Annotated[
        Annotated[int, Meta(ge=1, le=limits.MAX_SPARSE_KERNELS)] | None,
        Meta(description="Answer from a sparse model of at most this many kernels."),
    ] = None
    given: Annotated[
        dict[str, Value],
        Meta(description="Written given.COLUMN=VALUE: condition on that value of the column."),
    ] = field(default_factory=dict)


class Parameters(BaseParameters, frozen=True, kw_only=True):
    label: Annotated[Name | None, Meta(description="Answer for this class alone.")] = None


class BreakdownParameters(Parameters, frozen=True, kw_only=True):
    by: Annotated[
        list[str],
        Meta(
            max_length=limits.MAX_TAGS + 1,
            description="Tags, such as route,version, or label: adds a group for their values.",
        ),
    ] = field(default_factory=list)
    step: Annotated[
        _Seconds | None, Meta(description="Seconds: adds the figures of each such step of time.")
    ] = None


class OddNodesParameters(RowParameters, frozen=True, kw_only=True):
    label: Annotated[Name | None, Meta(description="Compare the nodes in this class.")] = None


class PdfParameters(Parameters, frozen=True, kw_only=True):
    at: Annotated[
        list[list[float]],
        Meta(
            min_length=1,
            max_length=limits.MAX_QUANTILES,
            description="A point, with commas between its columns. Repeat it for more points.",
        ),
    ]


class GridParameters(Parameters, frozen=True, kw_only=True):
    column: Annotated[
        list[str],
        Meta(max_length=2, description="One or two columns; the others are integrated out."),
    ] = field(default_factory=list)
    size: Annotated[
        int,
        Meta(
            ge=2,
            le=limits.MAX_GRID_POINTS,
            description=f"Points on each axis; the grid has {limits.MAX_GRID_POINTS:,} at most.",
        ),
    ] = 100
    lower: Annotated[list[Value], Meta(max_length=2, description="Where each axis starts.")] = (
        field(default_factory=list)
    )
    upper: Annotated[list[Value], Meta(max_length=2, description="Where each axis ends.")] = field(
        default_factory=list
    )
    format: Annotated[Literal["json", "csv"], Meta(description="json or csv.")] = "json"


class ColumnParameters(BreakdownParameters, frozen=True, kw_only=True):
    column: Annotated[
        str | None, Meta(description="The column; it may be left out if there is only one.")
    ] = None
    smooth: Smooth = False
    interval: Confidence = None


class QuantilesParameters(ColumnParameters, frozen=True, kw_only=True):
    q: Annotated[
        list[Annotated[float, Meta(ge=0, le=1)]],
        Meta(
            min_length=1,
            max_length=limits.MAX_QUANTILES,
            description="Levels from 0 to 1, such as 0.5,0.99.",
        ),
    ] = field(default_factory=lambda: [0.5, 0.9, 0.99, 0.999])


class CdfParameters(ColumnParameters, frozen=True, kw_only=True):
    at: Annotated[
        list[float],
        Meta(min_length=1, max_length=limits.MAX_QUANTILES, description="Values of the column."),
    ]


class ProbabilityParameters(Parameters, frozen=True, kw_only=True):
    smooth: Smooth = False
    interval: Confidence = None


class ScoreParameters(Parameters, frozen=True, kw_only=True):
    """A table has no room for the body's other fields, so they are parameters too."""

    explain: Explain = False


class ClassifyParameters(BaseParameters, frozen=True, kw_only=True):
    explain: Explain = False
    priors: Priors = "counts"


class DrawParameters(Parameters, frozen=True, kw_only=True):
    n: Annotated[int, Meta(ge=0, le=limits.MAX_DRAWS, description="How many rows to draw.")] = 100
    seed: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="The same seed and estimate give the same rows."),
    ] = None
    smooth: Annotated[
        bool,
        Meta(
            description="false gives rows like the data: repeated values repeat, and nothing lies "
            "outside the extremes."
        ),
    ] = True


class DriftParameters(Parameters, frozen=True, kw_only=True):
    against: Annotated[
        Literal["cluster", "baseline", "past"],
        Meta(
            description="cluster compares this node's data with `scope`; "
            "baseline compares `scope` with the baseline; "
            "past compares the present with the span that ended `ago`."
        ),
    ] = "cluster"


class PointsBody(Struct, frozen=True, forbid_unknown_fields=True):
    points: Points


class ScoreBody(PointsBody, frozen=True):
    explain: Explain = False


class ClassifyBody(PointsBody, frozen=True):
    priors: Priors = "counts"
    explain: Explain = False


class BoxBody(Struct, frozen=True, forbid_unknown_fields=True):
    """A closed box, with one bound per column; null leaves a side open.

    On a periodic column it is the arc from `lower` up to `upper`, which may pass through 0.
    """

    lower: MaybeNumbers | None = None
    upper: MaybeNumbers | None = None

    def __post_init__(self) -> None:
        if any(math.isnan(bound or 0) for bound in (*(self.lower or ()), *(self.upper or ()))):
            raise InputError("a bound is NaN; give null to leave a side open")
