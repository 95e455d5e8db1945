"""`dkde plot`."""

import shutil
from pathlib import Path

import click

from dkde_node._cli import parsing
from dkde_node._cli.caveats import origin
from dkde_node._cli.figures import blank_figure, figure_path, save_figure
from dkde_node._cli.printing import figure, plain, print_json, remark
from dkde_node._cli.querying.asking import Asker, query_options

_FIGURE_POINTS = {1: 600, 2: 160}  # on each axis, by the number of columns
_TERMINAL_WIDTHS = range(40, 121)


@click.command(
    epilog="""\b
Examples:
  dkde plot
  dkde plot PM2.5 --stream air --upper 300
  dkde plot PM2.5 O3 --stream air -o air.png"""
)
@click.argument("names", metavar="[COLUMN [COLUMN]]", nargs=-1)
@click.option(
    "-c", "--column", "--columns", metavar="A,B", multiple=True, help="The same as the arguments."
)
@click.option("--lower", metavar="X[,Y]", help="Where the axes start.")
@click.option("--upper", metavar="X[,Y]", help="Where the axes end.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=figure_path,
    help="Draw to a PNG, SVG or PDF file instead. Needs dkde-node[plot].",
)
@query_options
def plot(
    asker: Asker,
    names: tuple[str, ...],
    column: tuple[str, ...],
    lower: str | None,
    upper: str | None,
    output: Path | None,
) -> None:
    """Draw the density of one or two columns, in the terminal or to a file.

    The other columns are integrated out. The default is the stream's first two.
    """
    from dkde_node._cli.querying.pictures import Picture

    canvas = blank_figure() if output else None
    columns = {found.name: found for found in asker.columns()}
    chosen = [
        n for text in names + column for n in ([text] if text in columns else text.split(","))
    ]
    if len(chosen) > 2:
        raise click.UsageError(f"a plot takes one or two of the columns {list(columns)}")
    if not chosen and len(columns) > 2:
        remark(f"Note: these are the first two of the columns {list(columns)}.")
    chosen = chosen or list(columns)[:2]
    width = min(max(shutil.get_terminal_size().columns, _TERMINAL_WIDTHS[0]), _TERMINAL_WIDTHS[-1])
    grid = asker.ask(
        "grid",
        column=chosen,
        size=_FIGURE_POINTS[len(chosen)],
        lower=lower and parsing.numbers(lower),
        upper=upper and parsing.numbers(upper),
    )
    given = [f"{name} = {figure(x)}" for name, x in asker.parameters.get("given", {}).items()]
    label = [asker.parameters["label"]] if "label" in asker.parameters else []
    title = plain(f"{', '.join([asker.source.name, *label, *given])}: {origin(grid)}")
    picture = Picture.of(title, grid, [columns[name] for name in grid.columns])
    if asker.as_json:
        print_json(grid)
    elif not output:
        click.echo(picture.as_text(width))
    if canvas and output:
        picture.draw(canvas)
        save_figure(canvas, output)
