"""`dkde pdf`, `score` and `classify`: questions about each of some points."""

from typing import Any

import click

from dkde_node._cli import parsing
from dkde_node._cli.connecting import Command, with_options
from dkde_node._cli.querying.asking import Asker, query_options
from dkde_node._cli.querying.points import PointPrinter, Results
from dkde_node._cli.reading import point_reading_options
from dkde_node._sources.tables.options import ReadOptions

_POINTS = (
    click.argument("points", metavar="POINT...|FILE|-", nargs=-1),
    click.option("--at", metavar="X,Y", multiple=True, help="A point, as in the arguments."),
)
_explain = click.option(
    "--explain",
    is_flag=True,
    help="Add the column that makes each point most unusual, and its tail without each column.",
)


def _reasons(found: Any) -> Results:
    if found.culprits is None:
        return {}
    without = {f"without({name})": tails for name, tails in found.by_column.items()}
    return {"culprit": found.culprits, **without}


def _explaining(explain: bool) -> dict[str, Any]:
    """A node of release 0.1.0 refuses the field, even false."""
    return {"explain": True} if explain else {}


def _about_points(command: Command) -> Command:
    return with_options(point_reading_options(query_options(command)), _POINTS)


@click.command(
    context_settings=parsing.SIGNED_ARGUMENTS,
    epilog="""\b
Examples:
  dkde pdf 1.5,2 -3,0.5
  dkde pdf points.csv --stream air --json""",
)
@_about_points
def pdf(asker: Asker, points: tuple[str, ...], at: tuple[str, ...], reading: ReadOptions) -> None:
    """Print the density at each point, as CSV."""
    report = PointPrinter(asker, "pdf", lambda found: {"pdf": found.pdf, "logpdf": found.logpdf})
    report.run(points + at, reading)


@click.command(
    context_settings=parsing.SIGNED_ARGUMENTS,
    epilog="""\b
Examples:
  dkde score 21.5,48 35,90
  dkde score today.csv --scope baseline --only-unusual
  dkde score today.csv --only-unusual --explain --keep time,device
  tail -f sensor.log | dkde score - --below 0.001 --only-unusual""",
)
@click.option(
    "--below",
    metavar="TAIL",
    type=click.FloatRange(0, 1),
    default=0.01,
    show_default=True,
    help="A point is unusual if its tail is under this.",
)
@click.option("--only-unusual", is_flag=True, help="Print no other rows.")
@_explain
@_about_points
def score(
    asker: Asker,
    points: tuple[str, ...],
    at: tuple[str, ...],
    reading: ReadOptions,
    below: float,
    only_unusual: bool,
    explain: bool,
) -> None:
    """Print how unusual each point is, as CSV.

    The tail is the chance that a fresh row lands where the density is lower. Rows from a pipe are
    answered as they come.
    """
    if only_unusual and asker.as_json:
        raise click.UsageError("--only-unusual chooses rows of CSV; in JSON, filter on `tail`")

    def results(found: Any) -> Results:
        flags = [None if tail is None else "yes" if tail < below else "no" for tail in found.tail]
        return {"tail": found.tail, "unusual": flags, **_reasons(found)}

    report = PointPrinter(
        asker,
        "score",
        results,
        lambda r: r["unusual"] == "yes" or not only_unusual,
        **_explaining(explain),
    )
    report.run(points + at, reading)


@click.command(
    context_settings=parsing.SIGNED_ARGUMENTS,
    epilog="""\b
Examples:
  dkde classify 0.2,0.7
  dkde classify test.csv --priors equal --kernels 4""",
)
@click.option(
    "--priors",
    type=click.Choice(["counts", "equal"]),
    default="counts",
    help="Weigh the classes by their rows (the default), or equally.",
)
@_explain
@_about_points
def classify(
    asker: Asker,
    points: tuple[str, ...],
    at: tuple[str, ...],
    reading: ReadOptions,
    priors: str,
    explain: bool,
) -> None:
    """Print the likeliest class of each point, as CSV.

    A point far from every class gets a label too, and a tail near 0.
    """
    if "label" in asker.parameters:
        raise click.UsageError("classify chooses among all classes, so it takes no --label")

    def results(found: Any) -> Results:
        chances = {
            f"p({label})": [row and row[place] for row in found.posteriors]
            for place, label in enumerate(found.classes)
        }
        return {"label": found.labels, "tail": found.tail, **chances, **_reasons(found)}

    PointPrinter(asker, "classify", results, priors=priors, **_explaining(explain)).run(
        points + at, reading
    )
