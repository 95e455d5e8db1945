"""The results of benchmarks, as Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from benchmarks.against.comparing import Comparison
from benchmarks.measuring import Row


def print_rows(rows: list[Row]) -> None:
    _print(
        ("Work", "Beside", "Ratio", "Target", "Figures", "Accuracy"),
        (
            (row.work, row.peer, f"{_number(row.ratio)}×", _verdict(row), row.figures, row.accuracy)
            for row in rows
        ),
    )


def print_comparisons(release: str, comparisons: list[Comparison]) -> None:
    _print(
        ("Work", "Beside", release, "Checkout", "Runs", "Cost", ""),
        (
            (
                one.work,
                one.peer,
                _median(one.release, one.unit),
                _median(one.checkout, one.unit),
                str(len(one.release)),
                "" if one.cost is None else f"{one.cost:.2f}×",
                "" if one.passed else "WORSE" if one.checkout else "MISSING",
            )
            for one in comparisons
        ),
    )


def _print(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    table, console = Table(*headings, box=box.MARKDOWN), Console()
    for cells in lines:
        table.add_row(*map(Text, cells))
    if not console.is_terminal:
        console.width = 400  # one line a row, ready to paste into Markdown
    console.print(table)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _median(values: list[float], unit: str) -> str:
    return f"{_number(median(values))} {unit}" if values else ""


def _verdict(row: Row) -> str:
    if row.target is None:
        return ""
    return f"{'≤' if row.lower_is_better else '≥'} {row.target:g}× {'met' if row.met else 'MISSED'}"
