"""The nodes' answers against numpy on the lines that were sent.

Rows leave a window by time slices, whose edges a sender cannot know. So the answers are for the
whole history, which must hold every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.timers import endpoint_name, timer_name
from dkde_node._density.kernels.sets import Floats
from tests.support.nodes import Rest

LEVELS = (0.5, 0.99)
_WHOLE_TRIAL_S = 3600

_Series = tuple[str, str]  # a stream and an endpoint


@dataclass(frozen=True)
class Accuracy:
    """Errors are relative, and there is one for each series on each node."""

    sent: int
    lost: int  # by the node that counts the fewest
    miscount: float  # the worst
    errors: dict[float, Floats]  # by level
    # Likewise, but any value between the two rows that numpy interpolates counts as right.
    errors_past_rows: dict[float, Floats]


def accuracy_of(nodes: Sequence[Rest], records: Sequence[Floats]) -> Accuracy:
    sent = sum(map(len, records))
    if not sent:
        raise ValueError("no line was sent, so there is no accuracy to measure")
    series = _by_series(np.concatenate(records))
    answers = [_answers(node, {stream for stream, _ in series}) for node in nodes]
    nothing = [0.0] * (1 + len(LEVELS))
    counts, *quantiles = np.array(
        [[own.get(key, nothing) for key in series] for own in answers]
    ).transpose(2, 0, 1)
    errors, errors_past_rows = {}, {}
    for level, ours in zip(LEVELS, quantiles, strict=True):
        exact, lower, higher = (
            np.array([np.quantile(values, level, method=method) for values in series.values()])
            for method in ("linear", "lower", "higher")
        )
        errors[level] = np.abs(ours / exact - 1)
        errors_past_rows[level] = np.abs(ours / ours.clip(lower, higher) - 1)
    miscount = np.abs(counts / list(map(len, series.values())) - 1).max()
    lost = sent - round(counts.sum(axis=1).min())
    return Accuracy(sent, lost, miscount, errors, errors_past_rows)


def _by_series(record: Floats) -> dict[_Series, Floats]:
    ordered = record[np.lexsort((record[:, 1], record[:, 0]))]
    starts = np.flatnonzero(np.diff(ordered[:, :2], axis=0).any(axis=1)) + 1
    return {
        (timer_name(int(own[0, 0])), endpoint_name(int(own[0, 1]))): own[:, 2]
        for own in np.split(ordered, starts)
    }


def _answers(node: Rest, streams: set[str]) -> dict[_Series, list[float]]:
    """Each series' count, and then its quantiles."""
    asked = {"q": ",".join(map(str, LEVELS)), "by": "endpoint", "last": _WHOLE_TRIAL_S}
    return {
        (stream, group["tags"]["endpoint"]): [group["count"], *group["values"]]
        for stream in streams
        for group in node.query("/quantiles", stream, **asked)["groups"]
    }
