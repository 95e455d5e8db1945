"""The nodes' scrapes against numpy on the lines that were sent."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.timers import endpoint_name, timer_name
from dkde_node._density.kernels.sets import Floats

LEVELS = (0.5, 0.99)

_Series = tuple[str, str]  # a stream and an endpoint
_Figures = dict[tuple[str, ...], float]


@dataclass(frozen=True)
class Accuracy:
    """Errors are relative, and there is one for each series on each node."""

    sent: int
    lost: int  # never accepted, or gone from a node before their window had passed
    miscount: float  # the worst
    errors: dict[float, Floats]  # by level
    # Likewise, but any value between the two rows that numpy interpolates counts as right.
    errors_past_rows: dict[float, Floats]


def accuracy_of(scrapes: Sequence[str], records: Sequence[Floats], window_from: float) -> Accuracy:
    """Rows leave a window by slices, so a node's count tells which of its last rows it holds."""
    exported = list(map(_figures, scrapes))
    parts: dict[_Series, list[Floats]] = defaultdict(list)
    lost = 0
    for figures, record in zip(exported, records, strict=True):
        lost += len(record) - round(figures["dkde_accepted_rows_total",])
        for timer in np.unique(record[:, 1]).astype(int).tolist():
            name, rows = timer_name(timer), record[record[:, 1] == timer]
            held = round(figures.get(("dkde_count", "", "local", name), 0))
            lost += max(0, np.count_nonzero(rows[:, 0] > window_from + 1) - held)
            _, _, endpoints, values = rows[max(0, len(rows) - held) :].T
            parts[name, ""].append(values)
            for endpoint in np.unique(endpoints).astype(int).tolist():
                parts[name, endpoint_name(endpoint)].append(values[endpoints == endpoint])
    series = {key: np.concatenate(own) for key, own in parts.items()}

    def answers(metric: str, *more: str, before: tuple[str, ...] = ()) -> Floats:
        keys = [(metric, *before, label, *more, "cluster", name) for name, label in series]
        return np.array([[figures.get(key, 0) for key in keys] for figures in exported])

    errors, errors_past_rows = {}, {}
    for level in LEVELS:
        ours = answers("dkde_quantile", str(level), before=("value",))
        exact, lower, higher = (
            np.array([np.quantile(values, level, method=method) for values in series.values()])
            for method in ("linear", "lower", "higher")
        )
        errors[level] = np.abs(ours / exact - 1)
        errors_past_rows[level] = np.abs(ours / ours.clip(lower, higher) - 1)
    miscounts = np.abs(answers("dkde_count") / list(map(len, series.values())) - 1)
    return Accuracy(sum(map(len, records)), lost, miscounts.max(), errors, errors_past_rows)


def _figures(scrape: str) -> _Figures:
    """By the metric's name, followed by the values of its labels in the order of their names."""

    def values(labels: dict[str, str]) -> list[str]:
        """The endpoint stands in for `label`, which only spells it out."""
        own = labels | {"label": labels["endpoint"]} if "endpoint" in labels else labels
        return [value for name, value in sorted(own.items()) if name != "endpoint"]

    return {
        (sample.name, *values(sample.labels)): sample.value
        for family in text_string_to_metric_families(scrape)
        for sample in family.samples
    }
