"""What many series of StatsD timers cost real nodes at the defaults, beside a DDSketch agent.

`python -m benchmarks.fleet [--short] [CASE...]` runs some cases alone, or in the short form.
docs/benchmarks.md has the method.
"""

from collections.abc import Iterator, Sequence

import click
import numpy as np

from benchmarks.fleet_trial import WINDOW_S, Case, Form, Trial, run_trial
from benchmarks.measuring import Row, duration
from benchmarks.printing import print_rows

CASES = {
    "small": Case(timers=8, endpoints=25, lines_per_s=1_000, nodes=3),
    "ten": Case(timers=8, endpoints=25, lines_per_s=1_000, nodes=10),
    "large": Case(timers=20, endpoints=100, lines_per_s=5_000, nodes=3),
}
# In the full form, slices leave the window throughout the span. In the short one, none does.
FULL = Form(backlog_s=0, warm_up_s=WINDOW_S + 45, span_s=60)
SHORT = Form(backlog_s=WINDOW_S - 30, warm_up_s=15, span_s=30)
PEER = "a DDSketch (1%) agent in Python"


def run(names: Sequence[str] = tuple(CASES), form: Form = FULL) -> list[Row]:
    trials = {name: run_trial(CASES[name], form) for name in names}
    rows = [row for name, trial in trials.items() for row in _rows(name, trial)]
    if {"small", "large"} <= trials.keys():
        rows += _beside("ten times the series", "200 series", trials["large"], trials["small"])
    return rows


def _rows(name: str, trial: Trial) -> Iterator[Row]:
    case, is_large, accuracy = CASES[name], name == "large", trial.accuracy

    def at_most(what: str, peer: str, ratio: float, target: float | None, *notes: str) -> Row:
        figures, remark = (*notes, "")[:2]
        return Row(f"{what}, {case}", peer, ratio, target, remark, figures, lower_is_better=True)

    def unless_large(target: float) -> float | None:
        return None if is_large else target

    node, agent = trial.node, trial.agent
    yield at_most("CPU", PEER, node.cpu / agent.cpu, unless_large(10), _cpu(node.cpu, agent.cpu))
    sent = node.bytes_per_s, agent.bytes_per_s
    yield at_most("bytes", PEER, sent[0] / sent[1], unless_large(2), _bytes(*sent))
    most_mb = 400 if is_large else 150
    memory = f"{trial.peak_mb:.0f} MB against {most_mb} MB"
    yield at_most("peak memory", f"{most_mb} MB", trial.peak_mb / most_mb, 1, memory)
    yield at_most(
        "a scrape",
        "prometheus-client with ready-made gauges",
        trial.scrape_s / trial.gauges_s,
        unless_large(10),
        f"{duration(trial.scrape_s)} against {duration(trial.gauges_s)}",
        f"{trial.gauges:,} figures; {duration(trial.scrape_cpu_s)} of CPU",
    )
    published, due = trial.rounds_published, trial.rounds_due
    rounds = f"{published} against {due}"
    yield Row(f"rounds published, {case}", "those due", published / due, 1, figures=rounds)
    counted = accuracy.sent - accuracy.lost
    lines = f"{counted:,} against {accuracy.sent:,}"
    yield Row(f"rows counted, {case}", "those sent", counted / accuracy.sent, 1, figures=lines)
    miscount = f"{accuracy.miscount:.4%} against 0.1%"
    yield at_most("worst error of a count", "0.1%", accuracy.miscount / 1e-3, 1, miscount)
    for level, errors in accuracy.errors.items():
        yield at_most(
            f"worst error of p{100 * level:g}",
            "1% of numpy's",
            errors.max() / 0.01,
            unless_large(1),
            f"{errors.max():.2%} against 1%",
            f"median {np.median(errors):.2%}; worst past the two nearest rows "
            f"{accuracy.errors_past_rows[level].max():.2%}",
        )


def _beside(work: str, peer: str, large: Trial, small: Trial) -> list[Row]:
    costs = [
        ("CPU", large.node.cpu, small.node.cpu, _cpu),
        ("bytes", large.node.bytes_per_s, small.node.bytes_per_s, _bytes),
    ]
    return [
        Row(f"{what} for {work}", peer, ours / its, 10, "", text(ours, its), lower_is_better=True)
        for what, ours, its, text in costs
    ]


def _cpu(ours: float, peers: float) -> str:
    return f"{ours:.2%} against {peers:.2%} of a core"


def _bytes(ours: float, peers: float) -> str:
    return f"{ours:,.0f} against {peers:,.0f} bytes a second"


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--short", is_flag=True, help="Fill the windows at once, and measure for 30 s.")
def main(names: tuple[str, ...], short: bool) -> None:
    """Run the named cases, or all. Exits with 1 if a target is missed."""
    rows = run(names or tuple(CASES), SHORT if short else FULL)
    print_rows(rows)
    raise SystemExit(any(row.met is False for row in rows))


if __name__ == "__main__":
    main()
