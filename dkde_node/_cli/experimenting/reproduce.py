"""`dkde reproduce`: run one of the papers' experiments, and show its report."""

import json
import math
from pathlib import Path

import click

from dkde_node._cli.figures import blank_figure, figure_option, save_figure
from dkde_node._experiments.catalogue import EXPERIMENTS
from dkde_node._experiments.report import Cell, ExperimentOptions, Report
from dkde_node._limits import MAX_EXPERIMENT_NODES, MAX_EXPERIMENT_RUNS

_LISTING = "\n".join(f"  {name:<13}{entry.summary}" for name, entry in EXPERIMENTS.items())
_EPILOG = f"""\b
Experiments:
{_LISTING}

\b
Examples:
  dkde reproduce sparse-2d --runs 10 --figure sparse-2d.png
  dkde reproduce ripley --data synth.tr --data synth.te
  dkde reproduce convergence --json
"""


@click.command(epilog=_EPILOG)
@click.argument("name", metavar="NAME", type=click.Choice(list(EXPERIMENTS)))
@click.option(
    "--runs",
    type=click.IntRange(1, MAX_EXPERIMENT_RUNS),
    metavar="N",
    help="Repetitions to average over; by default the experiment's own number.",
)
@click.option(
    "--nodes",
    type=click.IntRange(2, MAX_EXPERIMENT_NODES),
    metavar="N",
    help="Nodes of a gossip experiment; by default its own number.",
)
@click.option(
    "--random-seed",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="The same seed gives the same figures.",
)
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    multiple=True,
    help="For ripley, the training file and then the test file; for titanic, one file. The class "
    "is the last column. Or a folder that holds synth_tr.csv and synth_te.csv, or titanic*.csv.",
)
@figure_option("--figure", "figure_file", text="Also draw the result, as PNG, SVG or PDF.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def reproduce(
    name: str,
    runs: int | None,
    nodes: int | None,
    random_seed: int,
    data: tuple[Path, ...],
    figure_file: Path | None,
    as_json: bool,
) -> None:
    """Run an experiment of the two papers, beside what they report."""
    from rich.console import Console
    from rich.progress import Progress

    experiment = EXPERIMENTS[name]
    for option, value in {"runs": runs, "nodes": nodes, "data": data}.items():
        if value and option not in experiment.takes:
            raise click.UsageError(f"{name} takes no --{option}")
    figure = blank_figure() if figure_file else None  # a missing extra should not cost a run

    console = Console(stderr=True)
    console.print(f"Running {name}: {experiment.summary}", highlight=False, markup=False)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(name, total=1)
        report = experiment.run(
            ExperimentOptions(
                random_seed, runs, nodes, data, lambda done: bar.update(task, completed=done)
            )
        )
    click.echo(_json(name, random_seed, report) if as_json else _text(report))
    if figure and figure_file:
        report.draw(figure)
        save_figure(figure, figure_file)


def _json(name: str, random_seed: int, report: Report) -> str:
    document = {
        "name": name,
        "title": report.title,
        "random_seed": random_seed,
        "parameters": _finite(report.parameters),
        **_finite(report.results),
        "rows": [_finite(row) for row in report.rows],
        "findings": report.findings,
    }
    return json.dumps(document, indent=2)


def _finite(cells: dict[str, Cell]) -> dict[str, Cell]:
    return {
        key: None if isinstance(cell, float) and not math.isfinite(cell) else cell
        for key, cell in cells.items()
    }


def _text(report: Report) -> str:
    """Plain columns, which are never cut to fit a terminal: text to the left, numbers right."""
    columns = []
    for key, first in report.rows[0].items():
        cells = [key, *(_shown(row[key]) for row in report.rows)]
        pad = str.ljust if isinstance(first, str) else str.rjust
        columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    table = ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]
    parameters = ", ".join(f"{key} = {_shown(cell)}" for key, cell in report.parameters.items())
    return "\n".join([report.title, parameters, "", *table, "", *report.findings]).rstrip()


def _shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e4 <= cell < 1e9 else f"{cell:.4g}"
    return "-" if cell is None else str(cell)
