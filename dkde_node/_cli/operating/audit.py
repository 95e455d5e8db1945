"""`dkde audit`: what leaves a node, and what does not."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import click

from dkde_node._cli.connecting import Target, node_options
from dkde_node._cli.printing import Cell, counted, figure, period, plain, print_json, print_table

if TYPE_CHECKING:
    from dkde_node._api.shapes.audit import Audit, Sent
    from dkde_node._api.snapshots.v2 import SnapshotSeries

_BLANK = 1e-150  # a lighter kernel only holds the place of a series with no complete row
_REASONS = {
    "waiting": "too few others are like them",
    "earlier": "taken without this --min-rows",
    "min_kernel_weight": "lighter than min_kernel_weight",
}


@click.command(
    epilog="""\b
Examples:
  dkde audit
  dkde audit --kernels --node node2:7420 --api-token-file api.token
  dkde audit --json > sent.json"""
)
@click.option("--kernels", is_flag=True, help="List every kernel too.")
@node_options
def audit(target: Target, kernels: bool) -> None:
    """Show what a node sends to its peers, and what it holds back.

    --json gives every number that a peer can get of its rows.
    """
    found = target.client.audit()
    if target.as_json:
        print_json(found)
        return
    if found.min_rows:
        click.echo(f"Nothing that stands for fewer than {found.min_rows} rows leaves this node.")
    for sent in (*found.streams, *found.batches):
        _print_sent(sent, kernels)
    if not (found.streams or found.batches or found.history):
        click.echo("It sends no stream.")
    _print_the_rest(found)
    for text in found.warnings:
        _print_heading(f"Warning: {text}.")


def _print_sent(sent: "Sent", kernels: bool) -> None:
    names, span = sent.definition.names, ""
    if sent.start is not None and sent.end is not None:
        span = f" for the history, {period(sent.start, sent.end)}"
    what = f"{counted(sent.count, 'row')} of {', '.join(names)}"
    _print_heading(f"Sent of {sent.name!r}{span}: its definition, and {what}")
    if sent.series:
        ranges = (f"range of {name}" for name in names)
        head = "series", "rows", "with gaps", "kernels", "lightest", *ranges
        print_table([head, *map(_line, sent.series)])
    if kernels and sent.series:
        click.echo()
        print_table([("series", "column", "weight", "mean", "sd"), *_kernels(sent)])


def _line(series: "SnapshotSeries") -> list[Cell]:
    *margins, tally = series.margins or [None]
    gaps = sum(tally.weights) if tally else 0.0
    weights = [w for part in (series, *margins) if part for w in part.weights if w > _BLANK]
    ranges: list[tuple[float, float] | None] = [*zip(series.min, series.max, strict=True)]
    if gaps:
        ranges = [(own.min[0], own.max[0]) if own else None for own in margins]
    return [
        _name(series.label, series.tags),
        sum(series.weights) + gaps,
        gaps,
        len(weights),
        min(weights),
        *(" to ".join(map(figure, own)) if own else None for own in ranges),
    ]


def _kernels(sent: "Sent") -> Iterator[list[Cell]]:
    names = [f"ln {c.name}" if c.scale == "log" else c.name for c in sent.definition.columns]
    for series in sent.series or ():
        alone = zip(series.margins, ([name] for name in names), strict=False)
        for part, own in ((series, names), *((m, name) for m, name in alone if m)):
            for weight, mean, spread in zip(
                part.weights, part.means, part.covariances, strict=True
            ):
                sds = (spread[at][at] ** 0.5 for at in range(len(own)))
                figures = (", ".join(map(figure, values)) for values in (mean, sds))
                if weight > _BLANK:
                    yield [_name(series.label, series.tags), ", ".join(own), weight, *figures]


def _print_the_rest(found: "Audit") -> None:
    for name in dict.fromkeys(sent.name for sent in found.history):
        own = [sent.count for sent in found.history if sent.name == name]
        rows = f"{counted(sum(own), 'row')} of all nodes, in {counted(len(own), 'time slice')}"
        _print_heading(f"Passed on from the history of {name!r}: {rows}")
    for report in found.reports:
        _print_heading(f"Reported of {report.stream!r}: where its rows are odd")
        lines = [(o.column, o.lower, o.upper, o.count, o.share) for o in report.oddities]
        print_table([("column", "from", "to", "rows", "share in that range"), *lines])
    click.echo("\nHeld back:" if found.held_back else "\nNo row is held back.")
    if found.held_back:
        held = [
            (h.name, _name(h.label, h.tags), ", ".join(h.gaps) or None, h.count, _REASONS[h.reason])
            for h in found.held_back
        ]
        print_table([("stream", "series", "gaps", "rows", "why"), *held])


def _print_heading(text: str) -> None:
    click.echo(f"\n{plain(text)}")


def _name(label: str | None, tags: Mapping[str, str]) -> str:
    words = [*([label] if label else []), *(f"{name}={value}" for name, value in tags.items())]
    return " ".join(words) or "(no label)"
