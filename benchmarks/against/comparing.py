"""Run one benchmark on two sides in turn, until its figures are clear, and compare the medians."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from benchmarks.against.figures import Figure, figure_of
from benchmarks.measuring import Row

ALLOWED = 1.1  # times the release's cost
SUSPECT = 1.05  # lower, so that one lucky run does not pass a row that is over the allowance

Side = Callable[[], list[Row]]
_Runs = list[list[Row]]


@dataclass(frozen=True)
class Comparison:
    work: str
    peer: str
    unit: str
    release: list[float]  # one figure a run
    checkout: list[float]  # empty if the checkout no longer has the row
    lower_is_better: bool

    @property
    def cost(self) -> float | None:
        """The checkout's median over the release's, turned so that more than 1 is worse."""
        if not self.checkout:
            return None
        before, now = median(self.release), median(self.checkout)
        if before == now:
            return 1.0
        dividend, divisor = (now, before) if self.lower_is_better else (before, now)
        return dividend / divisor if divisor else float("inf")

    @property
    def passed(self) -> bool:
        return self.cost is not None and self.cost <= ALLOWED


def compare(release: Side, checkout: Side, most_runs: int) -> list[Comparison]:
    """Each row of the release. While one is suspect, both sides run twice more."""
    before: _Runs = []
    now: _Runs = []
    turns = [(release, before), (checkout, now)]
    for run in range(1, most_runs + 1):
        for side, runs in turns:
            runs.append(side())
        turns.reverse()  # so that a machine that is slowing down favours neither side
        comparisons = _paired(before, now)
        if run % 2 and not any(one.cost and one.cost > SUSPECT for one in comparisons):
            break
    return comparisons


def _paired(before: _Runs, now: _Runs) -> list[Comparison]:
    checkout = _by_row(now)
    return [
        Comparison(
            *row,
            figures[0].unit,
            [figure.value for figure in figures],
            [figure.value for figure in checkout.get(row, []) if figure.unit == figures[0].unit],
            figures[0].lower_is_better,
        )
        for row, figures in _by_row(before).items()
    ]


def _by_row(runs: _Runs) -> dict[tuple[str, str], list[Figure]]:
    figures: dict[tuple[str, str], list[Figure]] = {}
    for rows in runs:
        # Rows of one name, such as "its mean error", are told apart by the row above them.
        names = [(row.work, row.peer) for row in rows]
        for place, row in enumerate(rows):
            repeated = names[place] in names[:place]
            work = f"{rows[place - 1].work}: {row.work}" if repeated else row.work
            figures.setdefault((work, row.peer), []).append(figure_of(row))
    return figures
