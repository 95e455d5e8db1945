"""Filtered, grouped and timed quantiles of a history, beside numpy's on the same rows."""

from collections.abc import Iterator

import numpy as np

from benchmarks.measuring import Row
from dkde_node._api.queries import QUERIES
from dkde_node._density.kernels.sets import Floats
from dkde_node._model.definition import Column, Definition
from tests.support.recorder import Recorder

LEVELS = [0.01, 0.1, 0.5, 0.9, 0.95, 0.99]
ROUNDS, HOSTS, ROWS = 720, 3, 400  # an hour, and each host's rows in a round
ROUTES = "log-normal", "two modes", "Pareto", "timeouts"
DAY_S = 86_400


def run() -> list[Row]:
    rows = []
    for scale in ("linear", "log"):
        recorder, record = Recorder(1_800_000_000.0), []
        definition = Definition((Column("ms", scale),), tags=("route", "host"), history_s=7 * DAY_S)
        recorder.define("ms", definition)
        rng = np.random.default_rng(scale == "log")
        for turn in range(ROUNDS):
            record += [_push(recorder, rng, host, 1 + turn / ROUNDS) for host in range(HOSTS)]
            recorder.end_round()
        every = np.concatenate(record)
        rows.append(_row(f"the last hour, {scale} scale", _errors(recorder, every, 0), 1))
        for _ in range(DAY_S // 300):
            recorder.end_round(300)
        rows.append(_row(f"an hour a day ago, {scale} scale", _errors(recorder, every, DAY_S), 2))
    return rows


def _push(recorder: Recorder, rng: np.random.Generator, host: int, slowdown: float) -> Floats:
    """A row for each call: its time, route, host and latency."""
    routes, usual = rng.integers(len(ROUTES), size=ROWS), rng.lognormal(3, 0.6, ROWS)
    shapes = [
        usual,
        np.where(rng.random(ROWS) < 0.3, usual / 20, usual),
        5 * (1 + rng.pareto(1.5, ROWS)),
        np.where(rng.random(ROWS) < 0.03, 2000 + usual, usual),
    ]
    values = np.choose(routes, shapes) * slowdown * (1 + host / 10)
    tags = {"route": [ROUTES[route] for route in routes], "host": [str(host)] * ROWS}
    recorder.push("ms", values, tags)
    recorder.seal()
    return np.column_stack([np.full(ROWS, recorder.time), routes, np.full(ROWS, host), values])


def _errors(recorder: Recorder, every: Floats, ago: float) -> Iterator[float]:
    query, subjects = QUERIES["quantiles"], recorder.subjects("ms")
    base = {"q": ",".join(map(str, LEVELS)), "last": "3600", "ago": str(ago), "step": "600"}
    for more in ({"by": "route"}, {"by": "route,host"}, {"by": "host", "where.route": "Pareto"}):
        answer = query.run(subjects, query.parse_parameters((base | more).items()), None)
        chosen = every[every[:, 1] == ROUTES.index("Pareto")] if "where.route" in more else every
        for group in (answer, *answer.groups):
            own, tags = chosen, getattr(group, "tags", {})
            own = own[own[:, 1] == ROUTES.index(tags["route"])] if "route" in tags else own
            own = own[own[:, 2] == int(tags["host"])] if "host" in tags else own
            for cell, span in ((group, answer), *zip(group.steps, group.steps, strict=True)):
                values = own[(own[:, 0] >= span.start) & (own[:, 0] < span.end), 3]
                if abs(cell.count - len(values)) > 1e-6 * len(values):
                    raise AssertionError(f"{cell.count} rows count, and there are {len(values)}")
                if len(values):
                    yield from np.abs(cell.values / np.quantile(values, LEVELS) - 1)


def _row(what: str, errors: Iterator[float], percent: float) -> Row:
    found = 100 * np.array(list(errors))
    figures = (
        f"worst {found.max():.2f}%, median {np.median(found):.3f}%; "
        f"{np.count_nonzero(found > percent)} of {len(found):,} are over {percent}%"
    )
    work, peer = f"worst quantile of {what}", "an error of 1%"
    return Row(work, peer, found.max(), percent, figures=figures, lower_is_better=True)
