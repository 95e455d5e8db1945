"""The queries that a stream and its snapshot share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dkde_node import _limits as limits
from dkde_node._api.queries import QUERIES
from dkde_node._api.shapes import queries as shapes
from dkde_node._client import frames
from dkde_node._client.breakdown import Breakdown
from dkde_node._client.calls import Seconds, Steps, ask, ask_bare, in_parts
from dkde_node._client.operation import operation
from dkde_node._density.kernels.sets import Floats
from dkde_node._density.mixture import Mixture
from dkde_node._density.results import Explanation, Interval
from dkde_node._errors import InputError
from dkde_node._model.definition import BandwidthRule
from dkde_node._model.provenance import Scope

T = TypeVar("T", bound=shapes.Answer)

_POINTS_AT_ONCE = 20_000
_VALUES_IN_A_URL = 200  # servers and proxies take a line of 8 KiB
# By route: its answer, the field that asks, the one that answers, and what an open side becomes.
_OF_A_COLUMN: dict[str, tuple[type[Any], str, str, float]] = {
    "quantiles": (shapes.QuantilesAnswer, "q", "values", np.inf),
    "cdf": (shapes.CdfAnswer, "at", "cdf", np.nan),
}

Bounds = ArrayLike | Sequence[float | None] | Mapping[str, float | None] | None


By = str | Sequence[str] | None


class RowOptions(TypedDict, total=False):
    """Which rows: a tag has one value or any of several, and None picks the rows that lack it."""

    where: Mapping[str, object] | None
    last: Seconds | None
    ago: Seconds | None


class Options(RowOptions, total=False):
    """What every query takes."""

    scope: Scope
    bandwidth: BandwidthRule | ArrayLike | None
    kernels: int | None
    given: Mapping[str, float]
    label: str | float | None


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """With two columns, `pdf[i, j]` is the density at `axes[0][i]` and `axes[1][j]`."""

    columns: tuple[str, ...]
    axes: tuple[Floats, ...]
    pdf: Floats


@dataclass(frozen=True, slots=True, eq=False)
class Classification:
    """`posteriors` is (points, classes). A bad point has the label None, and NaN elsewhere."""

    labels: NDArray[np.object_]
    classes: tuple[str, ...]
    posteriors: Floats
    tail: Floats
    explanation: Explanation | None = None  # of the tails, with `explain`


class Queries:
    name: str

    def _column_names(self) -> Steps[list[str]]:
        summary = yield from ask("summary", shapes.SummaryAnswer, self.name)
        return summary.definition.names

    @operation
    def query(self, route: str, /, **fields: Any) -> Steps[Any]:
        """A route's own answer, with its provenance: `query("quantiles", q=[0.5]).converged`.

        The fields are the route's parameters and body. This is always one request.
        """
        query = QUERIES.get("pdf_batch" if route == "pdf" and "points" in fields else route)
        if query is None:
            raise InputError(f"there is no query {route!r}; choose from {', '.join(QUERIES)}")
        body = None
        if query.body is not None:
            body = {key: fields.pop(key) for key in query.body.__struct_fields__ if key in fields}
            if "points" in body:
                body["points"] = yield from self._points(body["points"], fields)
        return (yield from ask(query.name, query.answer, self.name, fields, body))

    @operation
    def summary(
        self, *, by: By = None, step: Seconds | None = None, **options: Unpack[Options]
    ) -> Steps[shapes.SummaryAnswer]:
        """Columns, count, mean, extremes, bandwidth, classes, tags, warnings, and the provenance.

        `by` and `step` add `groups` and `steps`, of which `Breakdown.of` makes a table.
        """
        fields = {"by": by, "step": step, **options}
        return (yield from ask("summary", shapes.SummaryAnswer, self.name, fields))

    @operation
    def mixture(self, *, smooth: bool = True, **options: Unpack[Options]) -> Steps[Mixture]:
        """The kernels with the bandwidth added, which is the density of plain columns.

        Kernels of a log column hold natural logarithms, and know nothing of bounds or periods.
        """
        if not (smooth or options.get("given") or options.get("kernels")):
            options["bandwidth"] = "auto"  # with `adaptive` the node would smooth them
        found = yield from ask_bare("mixture", shapes.MixtureAnswer, self.name, options)
        data = Mixture(found.weights, found.means, found.covariances, found.count)
        return data.smooth(found.bandwidth) if smooth and np.any(found.bandwidth) else data

    @operation
    def pdf(self, points: frames.Data, **options: Unpack[Options]) -> Steps[Floats]:
        """The density at each point; NaN for a point with a missing value."""
        parts = yield from self._at_points("pdf_batch", shapes.PdfAnswer, points, options)
        return _joined([part.pdf for part in parts])

    @operation
    def logpdf(self, points: frames.Data, **options: Unpack[Options]) -> Steps[Floats]:
        """The density's natural logarithm, which stays finite far out; −∞ out of bounds."""
        parts = yield from self._at_points("pdf_batch", shapes.PdfAnswer, points, options)
        logs = _joined([part.logpdf for part in parts])
        return np.where(np.isnan(logs) & (_joined([p.pdf for p in parts]) == 0), -np.inf, logs)

    @operation
    def score(
        self, points: frames.Data, *, explain: bool = False, **options: Unpack[Options]
    ) -> Steps[Any]:
        """Each point's `tail`: the chance that a fresh row is less likely. Small means unusual.

        With `explain` it is an `Explanation`, which also names the column that makes a point so.
        """
        more = {"explain": True} if explain else {}  # a node of release 0.1.0 refuses the field
        parts = yield from self._at_points("score", shapes.ScoreAnswer, points, options, **more)
        return _explanation(parts) if explain else _joined([part.tail for part in parts])

    @operation
    def classify(
        self,
        points: frames.Data,
        *,
        priors: Literal["counts", "equal"] = "counts",
        explain: bool = False,
        **options: Unpack[Options],
    ) -> Steps[Classification]:
        """The likeliest label of each point, and the chance of each class."""
        more = {"priors": priors, **({"explain": True} if explain else {})}
        parts = yield from self._at_points(
            "classify", shapes.ClassifyAnswer, points, options, **more
        )
        # A class may come or go between two parts.
        classes = sorted({label for part in parts for label in part.classes})
        blocks = []
        for part in parts:
            block = np.zeros((len(part.labels), len(classes)))
            known = np.array([row is not None for row in part.posteriors], dtype=bool)
            places = np.ix_(known, np.isin(classes, part.classes))
            block[places] = np.reshape([*filter(None, part.posteriors)], (-1, len(part.classes)))
            block[~known] = np.nan
            blocks.append(block)
        return Classification(
            np.array([label for part in parts for label in part.labels], dtype=object),
            tuple(classes),
            np.concatenate(blocks),
            _joined([part.tail for part in parts]),
            _explanation(parts) if explain else None,
        )

    @operation
    def quantiles(
        self,
        q: ArrayLike,
        column: str | None = None,
        *,
        smooth: bool = False,
        interval: float | None = None,
        by: By = None,
        step: Seconds | None = None,
        **options: Unpack[Options],
    ) -> Steps[Any]:
        """A column's values at the levels `q`, from 0 to 1, as an array in the shape of `q`.

        With `by` or `step` it is a `Breakdown`, with a row for each group of tags or step of time.
        Otherwise `interval=0.95` makes it an `Interval`.
        """
        fields = {"column": column, "smooth": smooth, "interval": interval, **options}
        return self._of_column("quantiles", q, by, step, fields)

    @operation
    def cdf(
        self,
        at: ArrayLike,
        column: str | None = None,
        *,
        smooth: bool = False,
        interval: float | None = None,
        by: By = None,
        step: Seconds | None = None,
        **options: Unpack[Options],
    ) -> Steps[Any]:
        """The share of a column at or below each value, as an array in the shape of `at`.

        With `by` or `step` it is a `Breakdown`, with a row for each group of tags or step of time.
        Otherwise `interval=0.95` makes it an `Interval`.
        """
        fields = {"column": column, "smooth": smooth, "interval": interval, **options}
        return self._of_column("cdf", at, by, step, fields)

    @operation
    def probability(
        self,
        lower: Bounds = None,
        upper: Bounds = None,
        *,
        smooth: bool = False,
        interval: float | None = None,
        **options: Unpack[Options],
    ) -> Steps[Any]:
        """Of a closed box. Give bounds in the columns' order, with None for open, or by name.

        It is a float, or with `interval=0.95` an `Interval`.
        """
        box = {
            "lower": (yield from self._side("lower", lower, -np.inf, options)),
            "upper": (yield from self._side("upper", upper, np.inf, options)),
        }
        fields = {"smooth": smooth, "interval": interval, **options}
        answer = yield from ask_bare(
            "probability", shapes.ProbabilityAnswer, self.name, fields, box
        )
        chance = answer.probability
        return chance if interval is None else Interval(chance, answer.lower, answer.upper)

    @operation
    def grid(
        self,
        columns: str | Sequence[str] = (),
        *,
        size: int = 100,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        **options: Unpack[Options],
    ) -> Steps[Grid]:
        """The density of one or two columns, with the others integrated out."""
        names = [columns] if isinstance(columns, str) else list(columns)
        fields = {"column": names, "size": size, "lower": lower, "upper": upper, **options}
        answer = yield from ask_bare("grid", shapes.GridAnswer, self.name, fields)
        return Grid(tuple(answer.columns), tuple(map(np.array, answer.axes)), np.array(answer.pdf))

    @operation
    def draw(
        self,
        n: int = 100,
        *,
        seed: int | None = None,
        smooth: bool = True,
        **options: Unpack[Options],
    ) -> Steps[Floats]:
        """Random rows from the density, as (n, columns). Unsmoothed, they look like the data."""
        if n < 1:
            raise InputError(f"`n` must be 1 or more, not {n}")

        def step(rows: slice) -> Steps[Floats]:
            # Later parts must not repeat the first, nor the first part of a nearby seed.
            own = None if seed is None else int(seed) + (rows.start << 64)
            fields = {"n": min(rows.stop, n) - rows.start, "seed": own, **options}
            fields["smooth"] = None if smooth else False  # release 0.1.0 does not know it
            answer = yield from ask_bare("draw", shapes.DrawAnswer, self.name, fields)
            return np.array(answer.samples)

        return np.concatenate((yield from in_parts(n, limits.MAX_DRAWS, step)))

    def _free_names(self, options: Mapping[str, Any]) -> Steps[list[str]]:
        names = yield from self._column_names()
        return [name for name in names if name not in (options.get("given") or ())]

    def _points(self, points: Any, options: Mapping[str, Any]) -> Steps[Floats]:
        if getattr(points, "ndim", 0) == 1 and hasattr(points, "keys"):  # a column, or one row?
            names = yield from self._free_names(options)
            if len(names) > 1 and frames.matching(names, list(map(str, points.keys()))):
                return frames.picked(dict(points.items()), names)
        if (columns := frames.named_columns(points)) is not None:
            return frames.picked(columns, (yield from self._free_names(options)))
        rows = frames.rows_of("`points`", points)
        may_be_one_point = np.ndim(points) == 1 and 1 < len(rows) <= limits.MAX_COLUMNS
        if may_be_one_point and len((yield from self._free_names(options))) > 1:
            return rows.T
        return rows

    def _at_points(
        self, route: str, shape: type[T], points: object, options: Options, **more: object
    ) -> Steps[list[T]]:
        rows = yield from self._points(points, options)

        def step(part: slice) -> Steps[T]:
            return ask_bare(route, shape, self.name, options, {"points": rows[part], **more})

        return (yield from in_parts(len(rows), _POINTS_AT_ONCE, step))

    def _of_column(
        self, route: str, given: ArrayLike, by: By, step: Seconds | None, fields: dict[str, Any]
    ) -> Steps[Any]:
        shape, asked, answered, open_at = _OF_A_COLUMN[route]
        values = frames.numbers(f"`{asked}`", given).ravel()
        if by is not None or step is not None:
            fields |= {asked: values, "by": by, "step": step}
            answer = yield from ask_bare(route, shape, self.name, fields)
            return Breakdown.of(answer, values.tolist())

        def some(part: slice) -> Steps[Any]:
            return ask_bare(route, shape, self.name, {asked: values[part], **fields})

        parts = (yield from in_parts(len(values), _VALUES_IN_A_URL, some)) if len(values) else []
        figures = _joined([getattr(part, answered) for part in parts]).reshape(np.shape(given))
        return figures if fields["interval"] is None else _interval(figures, parts, open_at)

    def _side(self, side: str, bounds: Any, open_at: float, options: Options) -> Steps[object]:
        if bounds is None:
            return None
        if isinstance(bounds, Mapping):
            names = yield from self._free_names(options)
            if unknown := [name for name in bounds if name not in names]:
                raise InputError(f"`{side}` names {unknown}, but the columns are {names}")
            bounds = [bounds.get(name) for name in names]
        cells: Any = np.atleast_1d(np.ma.filled(np.ma.asarray(bounds, dtype=object), np.nan))
        values = frames.numbers(f"`{side}`", [open_at if cell is None else cell for cell in cells])
        if np.isnan(values).any() or (values == -open_at).any():
            raise InputError(f"`{side}` must hold numbers, with None or {open_at} for an open side")
        return values  # JSON writes an infinity as null


def _interval(
    figures: Floats, parts: Sequence[shapes.QuantilesAnswer | shapes.CdfAnswer], open_at: float
) -> Interval:
    lower = _joined([part.lower or () for part in parts]).reshape(figures.shape)
    upper = _joined([part.upper or () for part in parts]).reshape(figures.shape)
    return Interval(
        figures,
        np.where(np.isnan(lower), -open_at, lower),
        np.where(np.isnan(upper), open_at, upper),
    )


def _explanation(parts: Sequence[shapes.ScoreAnswer | shapes.ClassifyAnswer]) -> Explanation:
    without = [part.by_column or {} for part in parts]
    return Explanation(
        _joined([part.tail for part in parts]),
        np.array([name for part in parts for name in part.culprits or ()], dtype=object),
        {name: _joined([own[name] for own in without]) for name in without[0]},
    )


def _joined(parts: Sequence[Sequence[float | None]]) -> Floats:
    return np.array([value for part in parts for value in part], dtype=float)
