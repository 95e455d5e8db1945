"""`dkde odd-nodes`: who is unlike the others, where, and since when."""

from typing import TYPE_CHECKING

import click

from dkde_node._cli.connecting import stream_argument
from dkde_node._cli.printing import counted, figure, moment, plain, print_json
from dkde_node._cli.querying.asking import Asker, row_options

if TYPE_CHECKING:
    from dkde_node._api.shapes.queries import Finding

_SHOWN_FINDINGS = 4  # of a node


@click.command(
    epilog="""\b
Examples:
  dkde odd-nodes latency
  dkde odd-nodes latency --where route=/checkout --last 1h --ago 3h"""
)
@stream_argument
@row_options
def odd_nodes(asker: Asker) -> None:
    """Name the nodes whose rows are unlike the others'.

    Any node can answer, and on a stream with history it names nodes that have gone too. It takes
    one --where, or --label.
    """
    found = asker.ask("odd_nodes")
    if asker.as_json:
        print_json(found)
        return
    for node in found.odd_nodes:
        click.echo(plain(f"{node.name} is unlike the other nodes (its id is {node.id})."))
        click.echo(f"  First noticed at {moment(node.since)}, last at {moment(node.seen_at)}.")
        for finding in node.findings[:_SHOWN_FINDINGS]:
            click.echo(plain(f"  {_in_words(finding)}"))
        if rest := node.findings[_SHOWN_FINDINGS:]:
            click.echo(f"  --json has {len(rest)} more.")
    if found.odd_nodes:
        return
    if not found.count:
        click.echo("No node is named: there are no rows to compare.")
    elif found.nodes < 2:
        click.echo("No node is named: this answer knows of one node only.")
    else:
        click.echo("No node has found its rows unlike the others' beyond chance.")


def _in_words(finding: "Finding") -> str:
    parts = [f"{tag}={value}" for tag, value in finding.tags.items()]
    parts += [] if finding.label is None else [f"the label {finding.label}"]
    lower, upper = (x if x is None else figure(x) for x in (finding.lower, finding.upper))
    if lower and upper:
        values = f"from {lower} to {upper}"
    else:
        values = f"above {lower}" if lower else f"up to {upper}"
    return (
        f"{'With ' + ', '.join(parts) if parts else 'In all'}, {finding.column} is {values} in "
        f"{_percent(finding.share)} of its {counted(finding.count, 'row')}, and in "
        f"{_percent(finding.others_share)} of the others'."
    )


def _percent(share: float) -> str:
    return f"{100 * share:.{2 if share < 0.01 else 1}f}%"
