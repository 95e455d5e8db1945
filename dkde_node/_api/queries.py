"""The table of queries on a stream. The daemon serves it, and a snapshot answers it offline."""

import csv
import io
from collections.abc import Callable, Iterable
from itertools import product
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from dkde_node._api.answers import columns
from dkde_node._api.answers import density as answers
from dkde_node._api.answers.classify import classify
from dkde_node._api.answers.drift import drift
from dkde_node._api.answers.odd_nodes import odd_nodes
from dkde_node._api.answers.scoring import score
from dkde_node._api.answers.subject import Subjects
from dkde_node._api.answers.summary import summary
from dkde_node._api.shapes import parameters as asked
from dkde_node._api.shapes import queries as shapes
from dkde_node._api.shapes.point_tables import with_reading
from dkde_node._api.shapes.query_string import QueryString
from dkde_node._api.shapes.rows import decode_json
from dkde_node._api.snapshots.exporting import snapshot
from dkde_node._api.snapshots.v2 import SnapshotAnswer
from dkde_node._model.names import as_it_looks


def _never(subjects: Subjects, parameters: Struct, body: Struct | None) -> bool:
    return False


class Query:
    """One query: its route, its shapes, and how to answer it.

    `run(subjects, parameters, body)` gives the answer. `is_quick`, with the same arguments, says
    whether that will take well under a millisecond.
    """

    def __init__(
        self,
        run: Callable[[Subjects, Any, Any], Struct],
        path: str,
        summary: str,
        parameters: type[Struct],
        answer: type[Struct],
        body: type[Struct] | None = None,
        is_quick: Callable[[Subjects, Any, Any], bool] = _never,
    ) -> None:
        self.name, self.path, self.summary = run.__name__, path, summary
        self.method: Literal["GET", "POST"] = "GET" if body is None else "POST"
        self.parameters, self.body, self.answer = parameters, body, answer
        self.run, self.is_quick = run, is_quick
        self.takes_tables = body in (asked.ScoreBody, asked.ClassifyBody)
        self._query_string = QueryString(parameters)

    def parse_parameters(self, pairs: Iterable[tuple[str, str]]) -> Struct:
        return self._query_string.parse(
            (name, as_it_looks(text) if name == "label" or name.startswith("where.") else text)
            for name, text in pairs
        )

    def parse_body(self, data: bytes) -> Struct | None:
        return None if self.body is None else decode_json(data, self.body)


QUERIES: dict[str, Query] = {
    query.name: query
    for query in (
        Query(
            summary,
            "",
            "Describe the stream and its data",
            asked.BreakdownParameters,
            shapes.SummaryAnswer,
        ),
        Query(
            answers.mixture,
            "/mixture",
            "Export the kernels and the bandwidth",
            asked.Parameters,
            shapes.MixtureAnswer,
        ),
        Query(
            answers.pdf,
            "/pdf",
            "The density at a point",
            asked.PdfParameters,
            shapes.PdfAnswer,
            is_quick=answers.pdf_is_quick,
        ),
        Query(
            answers.pdf_batch,
            "/pdf",
            "The density at many points",
            asked.Parameters,
            shapes.PdfAnswer,
            asked.PointsBody,
        ),
        Query(
            answers.grid,
            "/grid",
            "The density of one or two columns on a grid",
            asked.GridParameters,
            shapes.GridAnswer,
        ),
        Query(
            columns.quantiles,
            "/quantiles",
            "Quantiles of a column",
            asked.QuantilesParameters,
            shapes.QuantilesAnswer,
            is_quick=columns.table_is_quick,
        ),
        Query(
            columns.cdf,
            "/cdf",
            "The share of a column at or below each value",
            asked.CdfParameters,
            shapes.CdfAnswer,
            is_quick=columns.table_is_quick,
        ),
        Query(
            answers.probability,
            "/probability",
            "The probability of a box",
            asked.ProbabilityParameters,
            shapes.ProbabilityAnswer,
            asked.BoxBody,
        ),
        Query(
            score,
            "/score",
            "How unusual each point is",
            with_reading(asked.ScoreParameters),
            shapes.ScoreAnswer,
            asked.ScoreBody,
        ),
        Query(
            classify,
            "/classify",
            "The likeliest class of each point",
            with_reading(asked.ClassifyParameters),
            shapes.ClassifyAnswer,
            asked.ClassifyBody,
        ),
        Query(
            answers.draw,
            "/draw",
            "Random rows from the density",
            asked.DrawParameters,
            shapes.DrawAnswer,
        ),
        Query(
            drift,
            "/drift",
            "How far this node is from the cluster, or the estimate from an earlier one",
            asked.DriftParameters,
            shapes.DriftAnswer,
        ),
        Query(
            odd_nodes,
            "/odd-nodes",
            "The nodes whose rows differ from the others' beyond chance",
            asked.OddNodesParameters,
            shapes.OddNodesAnswer,
        ),
        Query(
            snapshot,
            "/snapshot",
            "Export all that answers the other queries offline",
            asked.Selecting,
            SnapshotAnswer,
        ),
    )
}


def grid_csv(answer: shapes.GridAnswer) -> str:
    """One line per grid point. A name that a spreadsheet would run as a formula gets a quote."""
    text = io.StringIO()
    writer = csv.writer(text)
    risky = ("=", "+", "-", "@")
    names = [f"'{name}" if name.lstrip().startswith(risky) else name for name in answer.columns]
    writer.writerow([*names, "pdf"])
    heights = np.ravel(np.array(answer.pdf)).tolist()
    writer.writerows((*at, pdf) for at, pdf in zip(product(*answer.axes), heights, strict=True))
    return text.getvalue()
