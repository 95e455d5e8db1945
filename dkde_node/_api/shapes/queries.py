"""The answers of the queries: one definition for the node, the clients and OpenAPI."""

from typing import Annotated

from msgspec import Meta, Struct, field

from dkde_node._model.definition import Column, Definition
from dkde_node._model.provenance import Provenance

MaybeNumbers = list[float | None]
Tags = dict[str, str | None]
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
Side = Annotated[
    MaybeNumbers | None,
    Meta(description="With `interval`: one end for each figure; null where that side is open."),
]
Culprits = Annotated[
    list[str | None] | None,
    Meta(description="With `explain`: for each point, the column without which it is least odd."),
]
TailsWithout = Annotated[
    dict[str, MaybeNumbers] | None,
    Meta(description="With `explain`: for each column, each point's tail if it is left out."),
]


class SparseFit(Struct, frozen=True):
    """The sparse model that answered."""

    kernels: int
    method: str
    distance: Annotated[float, Meta(description="Hellinger, from the full estimate: 0 to 1.")]


class Answer(Provenance, frozen=True, omit_defaults=True):
    count: Annotated[float, Meta(description="Their total sample weight, of the label if given.")]
    sparse: SparseFit | None = None
    start: Annotated[float | None, Meta(description="Of the span, in Unix seconds.")] = None
    end: float | None = None
    support: Annotated[
        float | None, Meta(description="With `given`: about how many rows the answer rests on.")
    ] = None
    warnings: Annotated[list[str], Meta(description="Why the answer may mislead.")] = field(
        default_factory=list
    )


class _Step(Struct, frozen=True, omit_defaults=True):
    start: float
    end: float
    count: float


class _Group(Struct, frozen=True, omit_defaults=True):
    tags: Annotated[Tags, Meta(description="null for the rows that lack the tag.")]
    count: float


class MeanStep(_Step, frozen=True):
    mean: MaybeNumbers | None
    support: float | None = None


class MeanGroup(_Group, frozen=True):
    mean: MaybeNumbers
    steps: list[MeanStep] | None = None
    support: float | None = None


class QuantilesStep(_Step, frozen=True):
    values: Annotated[list[float] | None, Meta(description="null where there are no rows.")]
    support: float | None = None
    lower: Side = None
    upper: Side = None


class QuantilesGroup(_Group, frozen=True):
    values: list[float]
    steps: list[QuantilesStep] | None = None
    support: float | None = None
    lower: Side = None
    upper: Side = None


class CdfStep(_Step, frozen=True):
    cdf: MaybeNumbers | None
    support: float | None = None
    lower: Side = None
    upper: Side = None


class CdfGroup(_Group, frozen=True):
    cdf: MaybeNumbers
    steps: list[CdfStep] | None = None
    support: float | None = None
    lower: Side = None
    upper: Side = None


class SummaryAnswer(Answer, frozen=True, kw_only=True):
    name: str
    definition: Definition
    columns: tuple[Column, ...]
    kernels: int
    bandwidth: Annotated[
        list[float] | None, Meta(description="One standard deviation per column, in kernel space.")
    ]
    bandwidth_rule: str
    mean: Annotated[MaybeNumbers | None, Meta(description="Circular on a periodic column.")]
    min: Annotated[MaybeNumbers | None, Meta(description="null for a column with no value.")]
    max: MaybeNumbers | None
    classes: list[str]
    class_counts: dict[str, float]
    warnings: list[str]
    tags: Annotated[
        dict[str, dict[str, float]] | None, Meta(description="Each tag's values, with counts.")
    ] = None
    median: Annotated[MaybeNumbers | None, Meta(description="Circular on a periodic column.")] = (
        None
    )
    covariance: Annotated[
        list[MaybeNumbers] | None, Meta(description="Of the rows, in the columns' own units.")
    ] = None
    correlation: Annotated[
        list[MaybeNumbers] | None, Meta(description="Pearson's; null for a constant column.")
    ] = None
    column_counts: Annotated[
        list[float] | None, Meta(description="Each column's own count, if some rows have gaps.")
    ] = None
    groups: list[MeanGroup] | None = None
    steps: list[MeanStep] | None = None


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
        Meta(
            description="The matrix H; 0 with `adaptive`, `kernels` or `given`, whose covariances "
            "hold it."
        ),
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
    lower: Side = None
    upper: Side = None
    groups: list[QuantilesGroup] | None = None
    steps: list[QuantilesStep] | None = None


class CdfAnswer(Answer, frozen=True, kw_only=True):
    cdf: MaybeNumbers
    lower: Side = None
    upper: Side = None
    groups: list[CdfGroup] | None = None
    steps: list[CdfStep] | None = None


class ProbabilityAnswer(Answer, frozen=True, kw_only=True):
    probability: float
    lower: Annotated[float | None, Meta(description="With `interval`.")] = None
    upper: float | None = None


class ScoreAnswer(Answer, frozen=True, kw_only=True):
    tail: Tails
    logpdf: LogDensities
    culprits: Culprits = None
    by_column: TailsWithout = None


class ClassifyAnswer(Answer, frozen=True, kw_only=True):
    labels: Annotated[list[str | None], Meta(description="null for a bad or out-of-bounds row.")]
    classes: list[str]
    posteriors: Annotated[list[list[float] | None], Meta(description="In the order of `classes`.")]
    tail: Tails
    culprits: Culprits = None
    by_column: TailsWithout = None


class DrawAnswer(Answer, frozen=True, kw_only=True):
    samples: list[list[float]]


class DriftAnswer(Answer, frozen=True, kw_only=True):
    distance: Annotated[float, Meta(description="Hellinger, of the joint densities: 0 to 1.")]
    by_column: Annotated[dict[str, float], Meta(description="Kolmogorov-Smirnov: 0 to 1.")]
    local_count: Annotated[float, Meta(description="The sample weight of this node's own data.")]


class Finding(Struct, frozen=True):
    """A range of values that holds far more of a node's rows than of the other nodes'."""

    distance: Annotated[float, Meta(description="Between the two shares: 0 to 1.")]
    count: Annotated[float, Meta(description="The node's rows that have these tags.")]
    column: str
    tags: dict[str, str]
    label: str | None
    lower: Annotated[float | None, Meta(description="null where the range is open.")]
    upper: float | None
    share: Annotated[float, Meta(description="Of the node's rows, those in the range.")]
    others_share: float


class OddNode(Finding, frozen=True):
    """It starts with its oddest finding."""

    name: str
    id: str
    since: Annotated[float, Meta(description="When it first found itself odd, in Unix seconds.")]
    seen_at: Annotated[float, Meta(description="When it last said so.")]
    findings: list[Finding]


class OddNodesAnswer(Answer, frozen=True, kw_only=True):
    odd_nodes: Annotated[list[OddNode], Meta(description="The oddest first.")]
