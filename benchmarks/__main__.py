"""`python -m benchmarks [NAME...] [--json]`: run this project beside its peers."""

import dataclasses
import importlib
import json

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.measuring import Row

# Each is a module of this package with `run() -> list[Row]`.
NAMES = [
    *("evaluation", "summarising", "reduction", "quantiles", "bandwidth", "sparse_model"),
    *("serving", "footprint", "gossip"),
]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def main(names: tuple[str, ...], as_json: bool) -> None:
    """Run the named benchmarks, or all. Exits with 1 if a target is missed."""
    rows: list[Row] = []
    for name in names or NAMES:
        click.echo(f"Running {name}", err=True)
        rows += importlib.import_module(f"benchmarks.{name}").run()
    if as_json:
        records = [dataclasses.asdict(row) | {"met": row.met} for row in rows]
        click.echo(json.dumps(records, indent=2))
    else:
        console = Console()
        if not console.is_terminal:
            console.width = 400  # one line a row, ready to paste into Markdown
        console.print(_table(rows))
    raise SystemExit(any(row.met is False for row in rows))


def _table(rows: list[Row]) -> Table:
    table = Table("Work", "Beside", "Ratio", "Target", "Figures", "Accuracy", box=box.MARKDOWN)
    for row in rows:
        ratio = f"{row.ratio:,.0f}×" if row.ratio >= 100 else f"{row.ratio:.3g}×"
        cells = row.work, row.peer, ratio, _verdict(row), row.figures, row.accuracy
        table.add_row(*map(Text, cells))
    return table


def _verdict(row: Row) -> str:
    if row.target is None:
        return ""
    return f"{'≤' if row.lower_is_better else '≥'} {row.target:g}× {'met' if row.met else 'MISSED'}"


if __name__ == "__main__":
    main()
