"""Rows on their way to a node: from the user's data to requests, and their receipts to one."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dkde_node._api.shapes.operations import Receipt, StreamInfo
from dkde_node._client import frames, tagging
from dkde_node._client.calls import Steps, ask, in_parts
from dkde_node._density.kernels.sets import Floats
from dkde_node._errors import DkdeError, InputError

ROWS_AT_ONCE = 50_000

NOTHING = Receipt(0, 0, {}, durable=True)


@dataclass(frozen=True, slots=True)
class OutgoingRows:
    values: Floats
    columns: Sequence[str] | None
    weights: Floats | None
    labels: list[object] | None
    tags: dict[str, list[object] | object]  # a list has a value for each row
    times: Floats | float | None
    counts: Floats | None

    @classmethod
    def of(
        cls,
        data: Any,
        columns: Sequence[str] | None,
        weights: Any,
        labels: Any,
        tags: Any,
        times: Any,
        counts: Any,
        known: StreamInfo | None,
    ) -> "OutgoingRows":
        """`weights`, `labels`, `tags`, `times` and `counts` may name columns of the data."""
        named = frames.named_columns(data)
        taken = [name for name in (weights, labels, counts) if isinstance(name, str)]
        taken += tagging.columns_named(tags, times, named or {})
        for name in taken:
            if name not in (named or ()):
                raise InputError(
                    f"the data has no column {name!r}; name one, or give a value for each row"
                )
        if named is None:
            values = frames.rows_of("`samples`", data)
        else:
            roles = weights, labels, counts
            weights, labels, counts = (named[x] if isinstance(x, str) else x for x in roles)
            columns = columns or _chosen([name for name in named if name not in taken], known)
            values = frames.picked(named, columns)
        masses = None if weights is None else frames.numbers("`weights`", weights).ravel()
        repeats = None if counts is None else frames.numbers("`counts`", counts).ravel()
        classes = None if labels is None else frames.labels_of(labels)
        tagged, timed = tagging.tags_of(tags, named or {}), tagging.times_of(times, named or {})
        fields: dict[str, object] = {"`weights`": masses, "`labels`": classes, "`times`": timed}
        fields["`counts`"] = repeats
        fields |= {f"values of the tag {name!r}": given for name, given in tagged.items()}
        for field, given in fields.items():
            if isinstance(given, list | np.ndarray) and len(given) != len(values):
                raise InputError(f"there are {len(given)} {field} for {len(values)} rows")
        return cls(values, columns, masses, classes, tagged, timed, repeats)

    def send(self, stream: str, replace: bool, key: str | None) -> Steps[Receipt]:
        prefix = uuid.uuid4().hex if key is None else hashlib.sha256(key.encode()).hexdigest()
        total = NOTHING

        def step(rows: slice) -> Steps[None]:
            nonlocal total
            body: dict[str, object] = {
                "samples": frames.as_json(self.values[rows]),
                "columns": self.columns,
                "weights": None if self.weights is None else self.weights[rows],
                "labels": None if self.labels is None else self.labels[rows],
            }
            # A node of release 0.1.0 refuses these fields, even empty.
            if self.tags:
                body["tags"] = {name: _part(given, rows) for name, given in self.tags.items()}
            if self.times is not None:
                body["times"] = _part(self.times, rows)
            if self.counts is not None:
                body["counts"] = self.counts[rows]
            # The node replaces its data only once it accepts a row.
            parameters = {"replace": True} if replace and not total.accepted else {}
            part_key = f"{prefix}-{rows.start}"
            receipt = yield from ask("samples", Receipt, stream, parameters, body, part_key)
            total = added(total, receipt)

        try:
            yield from in_parts(len(self.values), ROWS_AT_ONCE, step)
        except DkdeError as error:
            if done := total.accepted + total.rejected:
                error.add_note(f"The first {done:,} rows went in, {total.accepted:,} accepted.")
            raise
        return total


def added(first: Receipt, second: Receipt) -> Receipt:
    return Receipt(
        first.accepted + second.accepted,
        first.rejected + second.rejected,
        dict(Counter(first.reasons) + Counter(second.reasons)),
        first.durable and second.durable,
        tuple(dict.fromkeys(first.notes + second.notes)),
    )


def _part(given: object, rows: slice) -> object:
    return given[rows] if isinstance(given, list | np.ndarray) else given


def _chosen(offered: list[str], known: StreamInfo | None) -> list[str]:
    """The stream's own columns. One that is only heard of may be the echo of a deleted one."""
    wanted = [column.name for column in known.columns] if known else []
    return wanted if known and (known.held or frames.matching(wanted, offered)) else offered
