"""The parameters, bodies and answers of the queries: one definition for validation and OpenAPI."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from dkde_node import _limits as limits
from dkde_node._api.shapes.rows import Rows
from dkde_node._errors import InputError
from dkde_node._model.definition import BandwidthRule, Column, Definition, Value, Widths
from dkde_node._model.names import Name
from dkde_node._model.provenance import Provenance, Scope

MaybeNumbers = list[float | None]
Points = Annotated[
    Rows,
    Meta(
        description=f"Up to {limits.MAX_POINTS:,} rows with one value for each column that is not "
        "given, or a flat list for one column. A bad row gets null."
    ),
]
Tails = Annotated[
    MaybeNumbers,
    Meta(
        description="The chance that a fresh row lands where the density is lower. "
        "Small means unusual; 0 is out of bounds."
    ),
]
LogDensities = Annotated[
    MaybeNumbers, Meta(description="Natural logarithms; null where the density is exactly 0.")
]
Smooth = Annotated[
    bool, Meta(description="Put the bandwidth in: describe the density, not the data.")
]


class BaseParameters(Struct, frozen=True, kw_only=True):
    scope: Annotated[
        Scope,
        Meta(
            description="cluster (the estimate), live (the running round), "
            "local (this node's own data) or baseline."
        ),
    ] = "cluster"
    bandwidth: Annotated[
        BandwidthRule | Widths | None,
        Meta(
            description="auto, scott, silverman, or one positive standard deviation per column, in "
            "its units (natural-log units on a log column). The default is the stream's."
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


class ColumnParameters(Parameters, frozen=True, kw_only=True):
    column: Annotated[
        str | None, Meta(description="The column; it may be left out if there is only one.")
    ] = None
    smooth: Smooth = False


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


class DrawParameters(Parameters, frozen=True, kw_only=True):
    n: Annotated[int, Meta(ge=0, le=limits.MAX_DRAWS, description="How many rows to draw.")] = 100
    seed: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="The same seed and estimate give the same rows."),
    ] = None


class DriftParameters(Parameters, frozen=True, kw_only=True):
    against: Annotated[
        Literal["cluster", "baseline"],
        Meta(
            description="cluster compares this node's data with `scope`; "
            "baseline compares `scope` with the baseline."
        ),
    ] = "cluster"


class PointsBody(Struct, frozen=True, forbid_unknown_fields=True):
    points: Points


class ClassifyBody(PointsBody, frozen=True):
    priors: Annotated[
        Literal["counts", "equal"], Meta(description="Weigh classes by their counts, or equally.")
    ] = "counts"


class BoxBody(Struct, frozen=True, forbid_unknown_fields=True):
    """A closed box, with one bound per column; null leaves a side open.

    On a periodic column it is the arc from `lower` up to `upper`, which may pass through 0.
    """

    lower: MaybeNumbers | None = None
    upper: MaybeNumbers | None = None

    def __post_init__(self) -> None:
        if any(math.isnan(bound or 0) for bound in (*(self.lower or ()), *(self.upper or ()))):
            raise InputError("a bound is NaN; give null to leave a side open")


class SparseFit(Struct, frozen=True):
    """The sparse model that answered."""

    kernels: int
    method: str
    distance: Annotated[float, Meta(description="Hellinger, from the full estimate: 0 to 1.")]


class Answer(Provenance, frozen=True, omit_defaults=True):
    count: Annotated[float, Meta(description="Their total sample weight, of the label if given.")]
    sparse: SparseFit | None = None


class SummaryAnswer(Answer, frozen=True, kw_only=True):
    name: str
    definition: Definition
    columns: tuple[Column, ...]
    kernels: int
    bandwidth: Annotated[
        list[float] | None, Meta(description="One standard deviation per column, in kernel space.")
    ]
    bandwidth_rule: str
    mean: Annotated[list[float] | None, Meta(description="Circular on a periodic column.")]
    min: list[float] | None
    max: list[float] | None
    classes: list[str]
    class_counts: dict[str, float]
    warnings: list[str]


class MixtureAnswer(Answer, frozen=True, kw_only=True):
    """For plain columns the density is Σ w·N(x; mean, covariance + bandwidth).

    Kernels of a log column hold natural logarithms.
    """

    columns: tuple[Column, ...]
    weights: list[float]
    means: list[list[float]]
    covariances: list[list[list[float]]]
    bandwidth: Annotated[
        list[list[float]],
        Meta(description="The matrix H; 0 with `kernels` or `given`, whose covariances hold it."),
    ]


class PdfAnswer(Answer, frozen=True, kw_only=True):
    pdf: MaybeNumbers
    logpdf: LogDensities


class GridAnswer(Answer, frozen=True, kw_only=True):
    columns: list[str]
    axes: list[list[float]]
    pdf: Annotated[
        list[float | list[float]],
        Meta(description="With two columns, pdf[i][j] is at axes[0][i] and axes[1][j]."),
    ]


class QuantilesAnswer(Answer, frozen=True, kw_only=True):
    q: list[float]
    values: list[float]


class CdfAnswer(Answer, frozen=True, kw_only=True):
    cdf: MaybeNumbers


class ProbabilityAnswer(Answer, frozen=True, kw_only=True):
    probability: float


class ScoreAnswer(Answer, frozen=True, kw_only=True):
    tail: Tails
    logpdf: LogDensities


class ClassifyAnswer(Answer, frozen=True, kw_only=True):
    labels: Annotated[list[str | None], Meta(description="null for a bad or out-of-bounds row.")]
    classes: list[str]
    posteriors: Annotated[list[list[float] | None], Meta(description="In the order of `classes`.")]
    tail: Tails


class DrawAnswer(Answer, frozen=True, kw_only=True):
    samples: list[list[float]]


class DriftAnswer(Answer, frozen=True, kw_only=True):
    distance: Annotated[float, Meta(description="Hellinger, of the joint densities: 0 to 1.")]
    by_column: Annotated[dict[str, float], Meta(description="Kolmogorov-Smirnov: 0 to 1.")]
    local_count: Annotated[float, Meta(description="The sample weight of this node's own data.")]
